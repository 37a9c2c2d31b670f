"""Forward kinematics by plain matrix products, to check model files without MET's own recursions."""

import numpy as np
from scipy.spatial.transform import Rotation


def frame_poses(manipulator, q):
    """Return the 4×4 world pose of every link and frame."""
    poses = {manipulator.root.name: np.eye(4)}
    for joint in manipulator.joints_from_root:
        motion = np.eye(4)
        if joint.kind != "fixed":
            travel = np.array(joint.axis) / np.linalg.norm(joint.axis) * q[manipulator.joint_index(joint.name)]
            if joint.kind == "prismatic":
                motion[:3, 3] = travel
            else:
                motion[:3, :3] = Rotation.from_rotvec(travel).as_matrix()
        poses[joint.child] = poses[joint.parent] @ joint.origin.matrix() @ motion @ joint.child_origin.matrix()
    return poses | {frame.name: poses[frame.link] @ frame.origin.matrix() for frame in manipulator.frames}


def tool_pose(manipulator, q):
    return frame_poses(manipulator, q)[manipulator.tool]
