"""Reachable poses, and Pinocchio's verdict on a solution for them."""

import numpy as np
import pinocchio as pin


def pinocchio_twin(arm):
    """Return the arm's kinematics as a Pinocchio model, its tool frame, and each joint's place in its q."""
    source, model = arm._model, pin.Model()
    places = {source.root.name: (0, np.eye(4))}
    for joint in source.joints_from_root:
        parent, pose = places[joint.parent]
        pose = pose @ joint.origin.matrix()
        if joint.kind != "fixed":
            kind = pin.JointModelPrismaticUnaligned if joint.kind == "prismatic" else pin.JointModelRevoluteUnaligned
            motion = kind(np.array(joint.axis) / np.linalg.norm(joint.axis))
            parent, pose = model.addJoint(parent, motion, pin.SE3(pose), joint.name), np.eye(4)
        places[joint.child] = parent, pose @ joint.child_origin.matrix()
    places |= {f.name: (places[f.link][0], places[f.link][1] @ f.origin.matrix()) for f in source.frames}
    parent, pose = places[arm.tool]
    frame = model.addFrame(pin.Frame("the tool", parent, pin.SE3(pose), pin.FrameType.OP_FRAME))
    return model, frame, [model.joints[model.getJointId(name)].idx_q for name in arm.joints]


def tool_poses(arm, positions):
    model, frame, order = pinocchio_twin(arm)
    data, q, poses = model.createData(), np.zeros(model.nq), []
    for each in positions:
        q[order] = each
        pin.framesForwardKinematics(model, data, q)
        poses.append(data.oMf[frame].homogeneous)
    return np.array(poses)


def ranges(arm):
    return np.where(np.isfinite(arm.limits), arm.limits, [-np.pi, np.pi])


def random_poses(arm, count, rng):
    return tool_poses(arm, rng.uniform(*ranges(arm).T, (count, len(arm.joints))))


def misses(arm, positions, targets):
    """Return the larger of each solution's errors in metres and radians; infinite if it breaks a limit."""
    poses, targets = tool_poses(arm, positions), np.array(targets)
    turns = [np.linalg.norm(pin.log3(a[:3, :3].T @ b[:3, :3])) for a, b in zip(poses, targets, strict=True)]
    within = ((arm.limits[:, 0] <= positions) & (positions <= arm.limits[:, 1])).all(axis=1)
    return np.where(within, np.maximum(np.linalg.norm((poses - targets)[:, :3, 3], axis=1), turns), np.inf)
