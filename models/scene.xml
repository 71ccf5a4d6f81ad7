<mujoco model="crawler scene">
  <include file="crawler.xml"/>

  <statistic center="0 0 0.05" extent="0.7"/>
  <visual>
    <headlight ambient="0.4 0.4 0.4" diffuse="0.3 0.3 0.3" specular="0 0 0"/>
    <rgba haze="0.8 0.86 0.92 1"/>
    <global azimuth="125" elevation="-22"/>
    <quality shadowsize="1024"/>
    <map zfar="15"/>
  </visual>

  <asset>
    <texture name="sky" type="skybox" builtin="gradient" rgb1="0.55 0.7 0.9" rgb2="0.95 0.96 0.98"
             width="64" height="384"/>
    <texture name="checks" type="2d" builtin="checker" rgb1="0.33 0.42 0.52" rgb2="0.41 0.5 0.6"
             width="128" height="128"/>
    <material name="floor" texture="checks" texuniform="true" texrepeat="5 5" specular="0"/>
  </asset>

  <worldbody>
    <light name="sun" mode="trackcom" pos="0.2 -0.3 1" dir="-0.2 0.3 -1"
           type="directional" diffuse="0.5 0.5 0.5"/>
    <geom name="floor" type="plane" size="0 0 0.2" material="floor"/>
  </worldbody>
</mujoco>
