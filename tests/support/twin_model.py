"""A MET model built again in Pinocchio, with its own spherical joints, and spoken to in MET's coordinates."""

import numpy as np
import pinocchio as pin

ALIGNED = pin.LOCAL_WORLD_ALIGNED


def relative_error(ours, theirs):
    return np.abs(np.subtract(ours, theirs)).max() / max(1.0, np.abs(theirs).max())


def _pieces(joint):
    """Yield Pinocchio's joints for one of MET's, each with the name of its first coordinate."""
    freedoms = joint.freedoms or ([] if joint.kind == "fixed" else [joint])
    ball = joint.kind in ("spherical", "free")
    for freedom in freedoms[:-3] if ball else freedoms:
        kind = pin.JointModelPrismaticUnaligned if freedom.kind == "prismatic" else pin.JointModelRevoluteUnaligned
        yield kind(*np.divide(freedom.axis, np.linalg.norm(freedom.axis))), freedom.name
    if ball:
        yield pin.JointModelSpherical(), freedoms[-3].name


class TwinModel:
    def __init__(self, arm):
        self.model = model = pin.Model()
        model.gravity.linear = np.array(arm.gravity)
        self.places = {"world": (0, pin.SE3.Identity()), arm.root.name: (0, pin.SE3.Identity())}
        self.order = np.zeros(len(arm.moving_joints), int)
        for joint in arm.joints_from_root:
            parent, place = self.places[joint.parent]
            place = place * pin.SE3(joint.origin.matrix())
            for piece, name in _pieces(joint):
                first = arm.joint_index(name)
                self.order[first : first + piece.nv] = range(model.nv, model.nv + piece.nv)
                parent, place = model.addJoint(parent, piece, place, name), pin.SE3.Identity()
            self.places[joint.child] = parent, place * pin.SE3(joint.child_origin.matrix())
        for link in arm.links:
            tensor = np.array(link.inertia)[[[0, 3, 4], [3, 1, 5], [4, 5, 2]]]
            joint, place = self.places[link.name]
            model.appendBodyToJoint(joint, pin.Inertia(link.mass, np.array(link.com, float), tensor), place)
        for frame in arm.frames:
            joint, place = self.places[frame.link]
            self.places[frame.name] = joint, place * pin.SE3(frame.origin.matrix())
        self.data = model.createData()

    def state(self, q, *vectors):
        tangents = np.zeros((1 + len(vectors), self.model.nv))
        tangents[:, self.order] = [q, *vectors]
        return self.model, self.data, pin.integrate(self.model, pin.neutral(self.model), tangents[0]), *tangents[1:]

    def pose(self, q, frame):
        pin.forwardKinematics(*self.state(q))
        joint, place = self.places[frame]
        return (self.data.oMi[joint] * place).homogeneous

    def jacobian(self, q, frame, at=None):
        """With ``at``, of the point that rides on the frame and is now at that other frame's origin."""
        point = self.pose(q, at or frame)[:3, 3]
        pin.computeJointJacobians(*self.state(q))
        joint = self.places[frame][0]
        spatial = (
            pin.getJointJacobian(self.model, self.data, joint, pin.WORLD) if joint else np.zeros((6, self.model.nv))
        )
        return np.vstack([spatial[:3] - pin.skew(point) @ spatial[3:], spatial[3:]])[:, self.order]

    def mass_matrix(self, q):
        upper = np.triu(pin.crba(*self.state(q)))
        return (upper + np.triu(upper, 1).T)[np.ix_(self.order, self.order)]

    def forward_dynamics(self, q, qd, tau):
        return pin.aba(*self.state(q, qd, tau))[self.order]

    def momentum_map(self, q):
        return pin.computeCentroidalMap(*self.state(q))[:, self.order]

    def constraint_jacobian(self, q, constraints):
        return np.vstack(
            [(self.jacobian(q, c.frame) - self.jacobian(q, c.other, c.frame))[: len(c.held)] for c in constraints]
        )

    def constrained_dynamics(self, q, qd, tau, constraints):
        """Return the accelerations and each weld's or ball's wrench, as they hold where they are."""
        contacts = []
        for constraint in constraints:
            here, other = pin.SE3(self.pose(q, constraint.frame)), self.places[constraint.other][0]
            kind = pin.ContactType.CONTACT_6D if constraint.kind == "weld" else pin.ContactType.CONTACT_3D
            ends = *self.places[constraint.frame], other, self.data.oMi[other].inverse() * here
            contacts.append(pin.RigidConstraintModel(kind, self.model, *ends, pin.LOCAL))
        rotations = [self.pose(q, constraint.frame)[:3, :3] for constraint in constraints]
        datas = [contact.createData() for contact in contacts]
        pin.initConstraintDynamics(self.model, self.data, contacts, datas)
        acceleration = pin.constraintDynamics(
            *self.state(q, qd, tau), contacts, datas, pin.ProximalSettings(1e-14, 0.0, 1)
        )
        forces = [
            (data.contact_force.vector.reshape(2, 3) @ R.T).ravel() for data, R in zip(datas, rotations, strict=True)
        ]
        return acceleration[self.order], forces
