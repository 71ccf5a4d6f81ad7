<!-- A robot as a user might bring it: six legs with telescoping shanks, standing on its feet,
     facing +y, and with no floor, light, camera or keyframe. -->
<mujoco model="hexapod">
  <option timestep="0.005" integrator="implicitfast"/>

  <default>
    <geom contype="0" conaffinity="0" rgba="0.15 0.55 0.6 1"/>
    <site pos="0 0 -0.11" size="0.019" rgba="0 0 0 0"/>
    <default class="hip">
      <joint range="-30 30" damping="0.6" armature="0.01"/>
    </default>
    <default class="knee">
      <joint type="slide" axis="0 0 1" range="-0.025 0.025" damping="60" armature="0.5"/>
    </default>
    <default class="leg">
      <geom type="capsule" size="0.01" mass="0.07" rgba="0.88 0.88 0.9 1"/>
    </default>
    <default class="foot">
      <geom pos="0 0 -0.11" size="0.015" mass="0.02" contype="1" rgba="0.13 0.14 0.17 1"
            priority="1" solimp="0.015 0.99 0.008"/>
    </default>
  </default>

  <worldbody>
    <body name="thorax">
      <freejoint/>
      <geom name="shell" type="capsule" fromto="0 -0.17 0 0 0.17 0" size="0.055" mass="2" contype="1"/>
      <geom name="head" pos="0 0.22 0.02" size="0.04" mass="0.05" rgba="0.13 0.14 0.17 1"/>

      <body name="front_left_leg" pos="-0.07 0.16 0">
        <joint name="front_left_hip" class="hip" axis="0 0 -1"/>
        <geom name="front_left_femur" class="leg" fromto="0 0 0 -0.11 0 0.02"/>
        <body name="front_left_shank" pos="-0.11 0 0.02">
          <joint name="front_left_knee" class="knee"/>
          <geom name="front_left_tibia" class="leg" fromto="0 0 0 0 0 -0.11"/>
          <geom name="front_left_foot" class="foot"/>
          <site name="front_left_sole"/>
        </body>
      </body>
      <body name="front_right_leg" pos="0.07 0.16 0">
        <joint name="front_right_hip" class="hip" axis="0 0 1"/>
        <geom name="front_right_femur" class="leg" fromto="0 0 0 0.11 0 0.02"/>
        <body name="front_right_shank" pos="0.11 0 0.02">
          <joint name="front_right_knee" class="knee"/>
          <geom name="front_right_tibia" class="leg" fromto="0 0 0 0 0 -0.11"/>
          <geom name="front_right_foot" class="foot"/>
          <site name="front_right_sole"/>
        </body>
      </body>
      <body name="middle_left_leg" pos="-0.07 0 0">
        <joint name="middle_left_hip" class="hip" axis="0 0 -1"/>
        <geom name="middle_left_femur" class="leg" fromto="0 0 0 -0.11 0 0.02"/>
        <body name="middle_left_shank" pos="-0.11 0 0.02">
          <joint name="middle_left_knee" class="knee"/>
          <geom name="middle_left_tibia" class="leg" fromto="0 0 0 0 0 -0.11"/>
          <geom name="middle_left_foot" class="foot"/>
          <site name="middle_left_sole"/>
        </body>
      </body>
      <body name="middle_right_leg" pos="0.07 0 0">
        <joint name="middle_right_hip" class="hip" axis="0 0 1"/>
        <geom name="middle_right_femur" class="leg" fromto="0 0 0 0.11 0 0.02"/>
        <body name="middle_right_shank" pos="0.11 0 0.02">
          <joint name="middle_right_knee" class="knee"/>
          <geom name="middle_right_tibia" class="leg" fromto="0 0 0 0 0 -0.11"/>
          <geom name="middle_right_foot" class="foot"/>
          <site name="middle_right_sole"/>
        </body>
      </body>
      <body name="rear_left_leg" pos="-0.07 -0.16 0">
        <joint name="rear_left_hip" class="hip" axis="0 0 -1"/>
        <geom name="rear_left_femur" class="leg" fromto="0 0 0 -0.11 0 0.02"/>
        <body name="rear_left_shank" pos="-0.11 0 0.02">
          <joint name="rear_left_knee" class="knee"/>
          <geom name="rear_left_tibia" class="leg" fromto="0 0 0 0 0 -0.11"/>
          <geom name="rear_left_foot" class="foot"/>
          <site name="rear_left_sole"/>
        </body>
      </body>
      <body name="rear_right_leg" pos="0.07 -0.16 0">
        <joint name="rear_right_hip" class="hip" axis="0 0 1"/>
        <geom name="rear_right_femur" class="leg" fromto="0 0 0 0.11 0 0.02"/>
        <body name="rear_right_shank" pos="0.11 0 0.02">
          <joint name="rear_right_knee" class="knee"/>
          <geom name="rear_right_tibia" class="leg" fromto="0 0 0 0 0 -0.11"/>
          <geom name="rear_right_foot" class="foot"/>
          <site name="rear_right_sole"/>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="front_left_hip" joint="front_left_hip" kp="30" forcerange="-3 3" inheritrange="1"/>
    <position name="front_right_hip" joint="front_right_hip" kp="30" forcerange="-3 3" inheritrange="1"/>
    <position name="middle_left_hip" joint="middle_left_hip" kp="30" forcerange="-3 3" inheritrange="1"/>
    <position name="middle_right_hip" joint="middle_right_hip" kp="30" forcerange="-3 3" inheritrange="1"/>
    <position name="rear_left_hip" joint="rear_left_hip" kp="30" forcerange="-3 3" inheritrange="1"/>
    <position name="rear_right_hip" joint="rear_right_hip" kp="30" forcerange="-3 3" inheritrange="1"/>
    <position name="front_left_knee" joint="front_left_knee" kp="2000" forcerange="-30 30" inheritrange="1"/>
    <position name="front_right_knee" joint="front_right_knee" kp="2000" forcerange="-30 30" inheritrange="1"/>
    <position name="middle_left_knee" joint="middle_left_knee" kp="2000" forcerange="-30 30" inheritrange="1"/>
    <position name="middle_right_knee" joint="middle_right_knee" kp="2000" forcerange="-30 30" inheritrange="1"/>
    <position name="rear_left_knee" joint="rear_left_knee" kp="2000" forcerange="-30 30" inheritrange="1"/>
    <position name="rear_right_knee" joint="rear_right_knee" kp="2000" forcerange="-30 30" inheritrange="1"/>
  </actuator>

  <sensor>
    <touch name="front_left_touch" site="front_left_sole"/>
    <touch name="front_right_touch" site="front_right_sole"/>
    <touch name="middle_left_touch" site="middle_left_sole"/>
    <touch name="middle_right_touch" site="middle_right_sole"/>
    <touch name="rear_left_touch" site="rear_left_sole"/>
    <touch name="rear_right_touch" site="rear_right_sole"/>
  </sensor>
</mujoco>
