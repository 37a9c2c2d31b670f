"""Pinocchio, spoken to in MET's joint order."""

import numpy as np
import pinocchio as pin


class Oracle:
    def __init__(self, path, joints):
        self.model = pin.buildModelFromUrdf(str(path))
        self.data = self.model.createData()
        assert sorted(self.model.names[1:]) == sorted(joints)
        self.joint_ids = [self.model.getJointId(name) for name in joints]
        self.order = [self.model.joints[k].idx_v for k in self.joint_ids]

    def tangent(self, values):
        vector = np.zeros(self.model.nv)
        vector[self.order] = values
        return vector

    def configuration(self, q):
        """A continuous joint is stored as its cosine and sine."""
        return pin.integrate(self.model, pin.neutral(self.model), self.tangent(q))

    def state(self, q, *vectors):
        return self.model, self.data, self.configuration(q), *map(self.tangent, vectors)

    def frame(self, link):
        return self.model.getFrameId(link, pin.FrameType.BODY)

    def pose(self, q, link):
        pin.framesForwardKinematics(*self.state(q))
        return self.data.oMf[self.frame(link)].homogeneous

    def jacobian(self, q, link):
        jacobian = pin.computeFrameJacobian(*self.state(q), self.frame(link), pin.LOCAL_WORLD_ALIGNED)
        return jacobian.reshape(6, -1)[:, self.order]

    def mass_matrix(self, q):
        upper = np.triu(pin.crba(*self.state(q)))
        return (upper + np.triu(upper, 1).T)[np.ix_(self.order, self.order)]

    def external(self, q, loads):
        """Return wrenches in world axes at links' origins as Pinocchio takes them: in each joint's own frame."""
        forces = [pin.Force.Zero() for _ in self.model.joints]
        for link, wrench in loads.items():
            at_link = pin.SE3(np.eye(3), self.pose(q, link)[:3, 3])
            joint = self.model.frames[self.frame(link)].parentJoint
            forces[joint] += self.data.oMi[joint].actInv(at_link.act(pin.Force(np.array(wrench))))
        return forces

    def inverse_dynamics(self, q, qd, qdd, loads):
        return pin.rnea(*self.state(q, qd, qdd), self.external(q, loads))[self.order]

    def forward_dynamics(self, q, qd, tau, loads):
        return pin.aba(*self.state(q, qd, tau), self.external(q, loads))[self.order]

    def joint_reactions(self, q, qd, qdd, loads):
        self.inverse_dynamics(q, qd, qdd, loads)
        pin.forwardKinematics(*self.state(q))
        turned = [pin.SE3(self.data.oMi[k].rotation, np.zeros(3)).act(self.data.f[k]) for k in self.joint_ids]
        return np.array([force.vector for force in turned])
