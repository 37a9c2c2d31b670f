"""MJCF's joint and tendon equalities as linkages, and its fixed tendons as sums of joints.

Joints go by their MuJoCo ids here.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import mujoco
import numpy as np

from met_gui.model.mjcf.compiling import MjModel
from met_gui.model.notes import Remarks

_Equality = mujoco.mjtEq


@dataclass(frozen=True)
class Length:
    """An affine function of joint positions: Σ shares[joint]·q[joint] + offset."""

    shares: dict[int, float]
    offset: float = 0.0

    def __add__(self, other: "Length") -> "Length":
        shares = defaultdict(float, self.shares)
        for joint, share in other.shares.items():
            shares[joint] += share
        return Length({joint: s for joint, s in shares.items() if abs(s) > 1e-14}, self.offset + other.offset)

    def __rmul__(self, factor: float) -> "Length":
        return Length({joint: factor * s for joint, s in self.shares.items() if factor * s}, factor * self.offset)

    def following(self, followers: dict[int, "Length"]) -> "Length":
        """Return the same length in terms of the joints that follow no other."""
        terms = (share * followers.get(joint, Length({joint: 1.0})) for joint, share in self.shares.items())
        return sum(terms, Length({}, self.offset))


class Target(NamedTuple):
    """What an actuator or an equality acts on."""

    is_tendon: bool
    number: int


def is_scalar(m: MjModel, joint: int) -> bool:
    return int(m.jnt_type[joint]) in (mujoco.mjtJoint.mjJNT_HINGE.value, mujoco.mjtJoint.mjJNT_SLIDE.value)


def length_of(m: MjModel, target: Target) -> Length | None:
    """Return None for a spatial tendon, and for a ball or free joint."""
    if not target.is_tendon:
        return Length({target.number: 1.0}) if is_scalar(m, target.number) else None
    parts = range(m.tendon_adr[target.number], m.tendon_adr[target.number] + m.tendon_num[target.number])
    if m.wrap_type[parts[0]] != mujoco.mjtWrap.mjWRAP_JOINT.value:
        return None
    return sum((Length({int(m.wrap_objid[k]): float(m.wrap_prm[k])}) for k in parts), Length({}))


def is_disabled(m: MjModel, flag: str) -> bool:
    """Whether an <option><flag> is off. "CONSTRAINT" switches off all that MuJoCo's solver handles."""
    solved = flag in ("EQUALITY", "FRICTIONLOSS", "LIMIT", "CONTACT")
    bits = (getattr(mujoco.mjtDisableBit, f"mjDSBL_{name}").value for name in (flag, *["CONSTRAINT"] * solved))
    return any(m.opt.disableflags & bit for bit in bits)


def followers_of(m: MjModel, actuated: set[int], remarks: Remarks) -> dict[int, Length]:
    """Return the position of each joint that an equality determines, from one leader, or from none if it is locked."""
    followers: dict[int, Length] = {}
    for k in np.flatnonzero(np.isin(m.eq_type, (_Equality.mjEQ_JOINT.value, _Equality.mjEQ_TENDON.value))).tolist():
        name = m.equality(k).name or f"equality{k}"
        if not m.eq_active0[k] or is_disabled(m, "EQUALITY"):
            remarks.add("Equalities that are switched off are left out: {}.", name)
            continue
        residual = _residual(m, k)
        residual = residual and residual.following(followers)
        if residual is None or len(residual.shares) > 2:
            remarks.add("Equalities that are not linear, or tie more than two joints, are left out: {}.", name)
        elif residual.shares:
            joint = min(residual.shares, key=actuated.__contains__)  # the motor's joint leads
            followers = {joint: -1.0 / residual.shares[joint] * residual + Length({joint: 1.0})} | followers
            followers = {each: position.following({joint: followers[joint]}) for each, position in followers.items()}
    return followers


def _residual(m: MjModel, equality: int) -> Length | None:
    """Return what the equality keeps at zero: (y − y₀) − a₀ − a₁·(x − x₀), with the references at qpos0."""
    constant, slope, *higher = m.eq_data[equality, :5].tolist()
    is_tendon, residual = m.eq_type[equality] == _Equality.mjEQ_TENDON.value, Length({}, -constant)
    for factor, index in ((1.0, int(m.eq_obj1id[equality])), (-slope, int(m.eq_obj2id[equality]))):
        if index >= 0:
            length = length_of(m, Target(is_tendon, index))
            if length is None or (any(higher) and m.eq_obj2id[equality] >= 0):
                return None
            reference = sum(share * float(m.qpos0[m.jnt_qposadr[joint]]) for joint, share in length.shares.items())
            residual += factor * Length(length.shares, -reference)
    return residual
