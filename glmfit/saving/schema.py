"""The type of every field of a saved model. A checksum shows only that a file is as its writer left it."""

from glmfit.formula.grouping import GROUPING
from glmfit.schema import (
    ANY,
    COUNT,
    FINITE,
    FLAG,
    INTEGER,
    LABEL,
    NUMBER,
    POSITIVE,
    SIZE,
    TEXT,
    Each,
    MayLack,
    Nullable,
    Rule,
    one_of,
)

_EXPRESSION = {
    "code": TEXT,
    "columns": [TEXT],
    "names": Each(Each(ANY)),
    "learned": [{"call": COUNT}],
    "integers": FLAG,
    "rowwise": FLAG,
    "probe": Nullable([Nullable(NUMBER)]),
}
_ABSORBED_LEVELS = {
    "factors": [GROUPING],
    "effects": [NUMBER],
    "pulls": [FINITE],
    "probe": [FINITE],
    "design_probe": [FINITE],
}
_TERM = {"name": TEXT, "factors": [COUNT], "parts": [[(COUNT, Nullable(COUNT))]]}
_DESIGN = {
    "formula": TEXT,
    "columns": Each(one_of("integer", "float", "boolean", "text", "category", "ordered", "date")),
    "categories": Each([LABEL]),
    "roles": Each(TEXT),
    "sampling_scale": POSITIVE,
    "outcome": {
        "kind": one_of("event", "counts", "number", "classes"),
        "classes": [LABEL],
        "expressions": [_EXPRESSION],
    },
    "factors": [
        {
            "expression": _EXPRESSION,
            "levels": Nullable([LABEL]),
            "width": COUNT,
            "left_out": FLAG,
            "twins": MayLack([LABEL]),
            "reference": MayLack(COUNT),
        }
    ],
    "offsets": [_EXPRESSION],
    "contrasts": [{"suffixes": [TEXT], "reference": Nullable(COUNT), "matrix": Nullable([[FINITE]])}],
    "terms": [_TERM],
    "random": MayLack([[_TERM]]),
    "written": [[COUNT]],
    "absorbed": MayLack(
        {"rank": COUNT, "counted": COUNT, "corrected": FLAG, "held": [TEXT], "levels": Nullable(_ABSORBED_LEVELS)}
    ),
}
_COMBINATION = [(COUNT, FINITE)]
_PART = {"name": MayLack(TEXT), "theta": MayLack(POSITIVE), "theta_estimated": MayLack(FLAG), "power": MayLack(FINITE)}
MODEL = {
    "kind": TEXT,
    "title": TEXT,
    "subject": TEXT,
    "fitted_by": TEXT,
    "facts": [TEXT],
    "ratio": Nullable(TEXT),
    "method": one_of("ml", "gee", "firth", "penalised", "shrunk"),
    "converged": FLAG,
    "rank": COUNT,
    "dispersion": Rule("0 or more", lambda value: NUMBER.passes(value) and not value < 0),
    "cautions": [TEXT],
    "no_inference": TEXT,
    "rows": {
        "given": COUNT,
        "used": COUNT,
        "dropped": COUNT,
        "missing": Each(COUNT),
        "nobs": COUNT,
        "outside": MayLack(COUNT),
    },
    "design": _DESIGN,
    "response": {
        "type": TEXT,
        "family": MayLack(_PART),
        "link": MayLack(_PART),
        "has_reference": MayLack(FLAG),
        "others": MayLack(Each(ANY)),
    },
    "coefficients": {
        "names": [TEXT],
        "columns": [INTEGER],
        "outcomes": Nullable([LABEL]),
        "estimates": [NUMBER],
        "values": [NUMBER],
        "aliases": [[FINITE]],
    },
    "covariance": {
        "kind": TEXT,
        "description": TEXT,
        "df": NUMBER,
        "root": [[NUMBER]],
        "satterthwaite": Nullable(
            {
                "model_root": [[FINITE]],
                "width": MayLack(COUNT),
                "form": MayLack([FINITE]),
                "by_coefficient": MayLack([POSITIVE]),
                "known": MayLack([([_COMBINATION], POSITIVE)]),
            }
        ),
    },
    "separation": {
        "kind": one_of("none", "quasi-complete", "complete"),
        "terms": [LABEL],
        "labels": [TEXT],
        "count": COUNT,
        "cause": TEXT,
        "undetermined": [[FINITE]],
        "direction": [FINITE],
        "faces": Nullable([[FINITE]]),
    },
    "history": [(NUMBER, NUMBER, NUMBER, COUNT, FLAG)],
    "observations": (SIZE, SIZE),
    "intercept": {"recentred": FLAG, "sampling_shift": FINITE},
    "shrinkage": MayLack(POSITIVE),
    "class_weights": MayLack({"factors": [POSITIVE], "alone": FLAG}),
    "details": ANY,
    "imputations": MayLack([ANY]),
    "computed": {
        "statistics": Each(NUMBER),
        "is_binary": Each(FLAG),
        "quartiles": Each((FINITE,) * 5),
        "level_counts": Each([(SIZE, SIZE)]),
        "term_tests": Each(Each([NUMBER])),
        "spreads": [((TEXT, one_of("sd", "iqr")), NUMBER)],
        "profile_tests": [(_COMBINATION, NUMBER)],
        "joint_tests": [([_COMBINATION], NUMBER)],
        "profile_limits": [((_COMBINATION, FINITE), (NUMBER, NUMBER))],
    },
}
