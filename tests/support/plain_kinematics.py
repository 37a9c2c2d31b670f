"""Forward kinematics by plain matrix products, to check model files without MET's own recursions."""

import numpy as np
from scipy.spatial.transform import Rotation


def frame_poses(manipulator, q):
    """Return the 4×4 world pose of every link and frame."""
    poses = {manipulator.root.name: np.eye(4)}
    for joint in manipulator.joints_from_root:
        motion = np.eye(4)
        turns = []
        for each in joint.freedoms or (joint,) if joint.kind != "fixed" else ():
            travel = np.array(each.axis) / np.linalg.norm(each.axis) * q[manipulator.joint_index(each.name)]
            if each.kind == "prismatic":
                motion[:3, 3] += travel
            else:
                turns.append(travel)
        for turn in [sum(turns)] if joint.kind in ("spherical", "free") else turns:
            motion[:3, :3] = motion[:3, :3] @ Rotation.from_rotvec(turn).as_matrix()
        poses[joint.child] = poses[joint.parent] @ joint.origin.matrix() @ motion @ joint.child_origin.matrix()
    return poses | {frame.name: poses[frame.link] @ frame.origin.matrix() for frame in manipulator.frames}


def tool_pose(manipulator, q):
    return frame_poses(manipulator, q)[manipulator.tool]
