import numpy as np
import pytest

import met_gui as met
from support.arms import load
from support.oracle import Oracle
from support.robot_data import example_urdfs


def relative_error(ours, theirs):
    return np.abs(ours - theirs).max() / max(np.abs(theirs).max(), 1e-300)


@pytest.mark.parametrize("path", example_urdfs(), ids=lambda path: path.stem)
def test_dynamics_agree(path, record_property):
    arm = load(path)
    oracle = Oracle(path, arm.joints)
    if not arm.joints:
        return
    rng = np.random.default_rng(1)
    errors = {}
    for _ in range(3):
        q, qd, qdd, tau = rng.uniform(-2.0, 2.0, (4, len(arm.joints)))
        links = [str(link) for link in rng.choice(arm.frames, 2)]
        loads = {link: rng.uniform(-10.0, 10.0, 6) for link in links}
        cases = [("pose", (q, link)) for link in links] + [("jacobian", (q, link)) for link in links]
        cases += [("mass_matrix", (q,)), ("inverse_dynamics", (q, qd, qdd, {}))]
        cases += [("inverse_dynamics", (q, qd, qdd, loads)), ("joint_reactions", (q, qd, qdd, loads))]
        if np.linalg.matrix_rank(oracle.mass_matrix(q), tol=1e-14) == len(q):
            cases += [("forward_dynamics", (q, qd, tau, {})), ("forward_dynamics", (q, qd, tau, loads))]
        else:  # a link without inertia: Pinocchio answers NaN
            with pytest.raises(met.MetError, match="moves no inertia"):
                arm.forward_dynamics(q, qd, tau)
        for name, arguments in cases:
            error = relative_error(getattr(arm, name)(*arguments), getattr(oracle, name)(*arguments))
            errors[name] = np.maximum(error, errors.get(name, 0.0))
    record_property("worst", max(errors.values()))
    assert all(error < 1e-9 for error in errors.values()), errors
