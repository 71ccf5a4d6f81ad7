"""Make a model with detailed meshes cheap enough to render without a GPU."""

import mujoco
import numpy as np

MAX_FACES = 50_000  # a model with no more is left as it is
MAX_SHADOW_SIZE = 1024  # pixels


def reduce_detail(model: mujoco.MjModel, base: int, cell_size: float) -> None:
    """Edit a copy of a model for rendering: fewer faces, no reflections, and one shadow.

    Args:
        base: The body that the shadow is to follow.
        cell_size: Meters within which the vertices of a mesh are merged.
    """
    meshes = model.geom_dataid[model.geom_type == mujoco.mjtGeom.mjGEOM_MESH]
    if model.mesh_facenum[meshes].sum() <= MAX_FACES:
        return
    for mesh in np.unique(meshes):
        _merge_vertices(model, mesh, cell_size)
    # Each reflection and each shadow draws all faces again.
    model.mat_reflectance = 0
    model.vis.quality.shadowsize = min(model.vis.quality.shadowsize, MAX_SHADOW_SIZE)
    if model.light_castshadow.any():
        is_directional = model.light_type == mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
        light = np.argmax(model.light_castshadow * (1 + is_directional))
        model.light_castshadow = np.arange(model.nlight) == light
        if is_directional[light]:  # its position affects only where it casts shadows
            model.light_mode[light] = mujoco.mjtCamLight.mjCAMLIGHT_TRACKCOM
            model.light_bodyid[light] = base
            model.light_poscom0[light] = -2 * model.stat.extent * model.light_dir0[light]


def _merge_vertices(model: mujoco.MjModel, mesh: int, cell_size: float) -> None:
    """Keep one vertex in each cell of a grid, and drop the faces that collapse."""
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    _, first_indices, cells = np.unique(
        np.floor(vertices / cell_size), axis=0, return_index=True, return_inverse=True
    )
    rows = slice(model.mesh_faceadr[mesh], model.mesh_faceadr[mesh] + model.mesh_facenum[mesh])
    model.mesh_face[rows] = faces = first_indices[cells][model.mesh_face[rows]]
    is_kept = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    model.mesh_facenum[mesh] = count = is_kept.sum()
    for array in (model.mesh_face, model.mesh_facenormal, model.mesh_facetexcoord):
        array[rows][:count] = array[rows][is_kept]
