<mujoco model="crawler">
  <compiler angle="degree"/>
  <option timestep="0.005" integrator="implicitfast"/>

  <asset>
    <material name="shell" rgba="0.93 0.45 0.13 1" specular="0.4" shininess="0.6"/>
    <material name="limb" rgba="0.9 0.91 0.93 1" specular="0.3"/>
    <material name="rubber" rgba="0.13 0.14 0.17 1"/>
    <material name="lamp" rgba="0 0 0 0" emission="0.8"/>
  </asset>

  <default>
    <default class="crawler">
      <!-- Damping sets the servo's top speed: 1.5 N m / 0.25 = 6 rad/s. -->
      <joint damping="0.25" armature="0.005"/>
      <position kp="15" forcerange="-1.5 1.5" inheritrange="1"/>
      <!-- Only the belly and the feet can reach the floor, and no part can reach another. -->
      <geom contype="0" conaffinity="0" density="0"/>
      <default class="swing">
        <joint range="-35 35"/>
      </default>
      <default class="lift">
        <joint range="-15 45"/>
      </default>
      <default class="hip">
        <geom type="sphere" size="0.016" material="rubber"/>
      </default>
      <default class="thigh">
        <geom type="capsule" size="0.009" material="limb"/>
      </default>
      <default class="shin">
        <geom type="capsule" size="0.006" material="shell"/>
      </default>
      <default class="foot">
        <!-- A soft pad: a hard one hops whenever it slides, and its touch force chatters. -->
        <geom type="sphere" size="0.01" material="rubber" contype="1" friction="1" priority="1"
              solref="0.015 1" solimp="0.015 0.99 0.008"/>
      </default>
      <default class="sole">
        <site type="sphere" size="0.013" material="lamp"/>
      </default>
      <default class="eye">
        <geom type="sphere" size="0.008" material="rubber"/>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="torso" pos="0 0 0.02" childclass="crawler">
      <freejoint name="base"/>
      <geom name="belly" type="box" size="0.12 0.05 0.02" mass="0.8" material="shell"
            contype="1" friction="0.5" priority="1"/>
      <geom name="back" type="ellipsoid" size="0.09 0.04 0.016" pos="-0.01 0 0.018" material="limb"/>
      <geom name="left_eye" class="eye" pos="0.118 0.022 0.008"/>
      <geom name="right_eye" class="eye" pos="0.118 -0.022 0.008"/>
      <camera name="follow" mode="trackcom" pos="0.42 -0.56 0.32" xyaxes="4 3 0 -0.24 0.32 0.9"/>
      <camera name="side" mode="trackcom" pos="0 -0.75 0.14" xyaxes="1 0 0 0 0.16 1"/>
      <camera name="top" mode="trackcom" pos="0 0 0.9" xyaxes="1 0 0 0 1 0"/>

      <body name="front_left" pos="0.1 0.05 0">
        <inertial pos="0 0.07 0.01" mass="0.1" diaginertia="2e-4 2e-5 2e-4"/>
        <joint name="front_left_swing" class="swing" axis="0 0 -1"/>
        <joint name="front_left_lift" class="lift" axis="-1 0 0"/>
        <geom name="front_left_hip" class="hip"/>
        <geom name="front_left_thigh" class="thigh" fromto="0 0 0 0 0.085 0.035"/>
        <geom name="front_left_shin" class="shin" fromto="0 0.085 0.035 0 0.15 0"/>
        <geom name="front_left_foot" class="foot" pos="0 0.15 0"/>
        <site name="front_left_sole" class="sole" pos="0 0.15 0"/>
      </body>
      <body name="front_right" pos="0.1 -0.05 0">
        <inertial pos="0 -0.07 0.01" mass="0.1" diaginertia="2e-4 2e-5 2e-4"/>
        <joint name="front_right_swing" class="swing" axis="0 0 1"/>
        <joint name="front_right_lift" class="lift" axis="1 0 0"/>
        <geom name="front_right_hip" class="hip"/>
        <geom name="front_right_thigh" class="thigh" fromto="0 0 0 0 -0.085 0.035"/>
        <geom name="front_right_shin" class="shin" fromto="0 -0.085 0.035 0 -0.15 0"/>
        <geom name="front_right_foot" class="foot" pos="0 -0.15 0"/>
        <site name="front_right_sole" class="sole" pos="0 -0.15 0"/>
      </body>
      <body name="rear_left" pos="-0.1 0.05 0">
        <inertial pos="0 0.07 0.01" mass="0.1" diaginertia="2e-4 2e-5 2e-4"/>
        <joint name="rear_left_swing" class="swing" axis="0 0 -1"/>
        <joint name="rear_left_lift" class="lift" axis="-1 0 0"/>
        <geom name="rear_left_hip" class="hip"/>
        <geom name="rear_left_thigh" class="thigh" fromto="0 0 0 0 0.085 0.035"/>
        <geom name="rear_left_shin" class="shin" fromto="0 0.085 0.035 0 0.15 0"/>
        <geom name="rear_left_foot" class="foot" pos="0 0.15 0"/>
        <site name="rear_left_sole" class="sole" pos="0 0.15 0"/>
      </body>
      <body name="rear_right" pos="-0.1 -0.05 0">
        <inertial pos="0 -0.07 0.01" mass="0.1" diaginertia="2e-4 2e-5 2e-4"/>
        <joint name="rear_right_swing" class="swing" axis="0 0 1"/>
        <joint name="rear_right_lift" class="lift" axis="1 0 0"/>
        <geom name="rear_right_hip" class="hip"/>
        <geom name="rear_right_thigh" class="thigh" fromto="0 0 0 0 -0.085 0.035"/>
        <geom name="rear_right_shin" class="shin" fromto="0 -0.085 0.035 0 -0.15 0"/>
        <geom name="rear_right_foot" class="foot" pos="0 -0.15 0"/>
        <site name="rear_right_sole" class="sole" pos="0 -0.15 0"/>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="front_left_swing" joint="front_left_swing" class="crawler"/>
    <position name="front_left_lift" joint="front_left_lift" class="crawler"/>
    <position name="front_right_swing" joint="front_right_swing" class="crawler"/>
    <position name="front_right_lift" joint="front_right_lift" class="crawler"/>
    <position name="rear_left_swing" joint="rear_left_swing" class="crawler"/>
    <position name="rear_left_lift" joint="rear_left_lift" class="crawler"/>
    <position name="rear_right_swing" joint="rear_right_swing" class="crawler"/>
    <position name="rear_right_lift" joint="rear_right_lift" class="crawler"/>
  </actuator>

  <sensor>
    <touch name="front_left_touch" site="front_left_sole"/>
    <touch name="front_right_touch" site="front_right_sole"/>
    <touch name="rear_left_touch" site="rear_left_sole"/>
    <touch name="rear_right_touch" site="rear_right_sole"/>
  </sensor>

  <keyframe>
    <key name="home" qpos="0 0 0.02 1 0 0 0  0 0 0 0 0 0 0 0" ctrl="0 0 0 0 0 0 0 0"/>
  </keyframe>
</mujoco>
