"""Models whose χ² can be written down at sight."""

import likespec


def measured(parameters, *rows, **spec):
    """Each row is (expression, measured value, sigma), and adds ((value − expression) / sigma)² to χ²."""
    channels = {
        f"row{i}": {"kind": "gaussian", "data": {"columns": {"y_": [y]}}, "measured": "y_", "model": f, "sigma": sigma}
        for i, (f, y, sigma) in enumerate(rows)
    }
    return likespec.load({"likespec": 1, "parameters": parameters, "channels": channels, **spec})


def counted(parameters, *rows, **spec):
    """Each row is (expected count, observed count)."""
    channels = {
        f"row{i}": {"kind": "counting", "data": count, "signal": {"all": {"yield": expected}}}
        for i, (expected, count) in enumerate(rows)
    }
    return likespec.load({"likespec": 1, "parameters": parameters, "channels": channels, **spec})
