"""The signal and background components of counting, binned and unbinned channels."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, constant, take, vector_symbol
from likespec.spec.binning import Axis, Contents, is_nested, read_contents, read_errors
from likespec.spec.constraints import NormalConstraint
from likespec.spec.empirical_shapes import histogram_axis
from likespec.spec.items import Attempts, Item, counted
from likespec.spec.matrices import dimensions, read_matrix
from likespec.spec.morphing import bin_errors, with_morphing
from likespec.spec.pruning import Thresholds, pruned, read_thresholds
from likespec.spec.scope import Scope
from likespec.spec.shapes import Domain, build_shape
from likespec.spec.sides import with_whole_sides
from likespec.spec.systematics import build_systematics
from likespec.spec.types import ROLES, Component, Parameter, Shape, Shifts, VectorShifts


class Setting(NamedTuple):
    """What a component must fit into."""

    channel: str
    kind: str
    observables: tuple[str, ...] = ()
    axis: Axis = Axis()
    needs_yield: bool = True
    given: tuple[str, ...] = ()
    prune: Thresholds | None = None

    def fingerprint(self) -> object:
        edges = self.axis.edges
        return self._replace(axis=self.axis._replace(edges=None)), None if edges is None else edges.tobytes()


def component_items(channel: Item) -> list[Item]:
    return [item for role in ROLES for item in channel[role]]


def build_components(channel: Item, setting: Setting, scope: Scope) -> tuple[Component, ...]:
    items = component_items(channel)
    if not items:
        raise channel.key_mistake(f"the channel '{channel.key}' has no component under 'signal' or 'background'")
    setting = setting._replace(needs_yield=len(items) > 1 or channel["extended"].value is not False)
    setting = setting._replace(prune=read_thresholds(channel["prune"]))
    fingerprint = setting.fingerprint()

    def component(item: Item) -> Component:
        role = item.ancestor(1).key
        if role == "background" and channel["signal"][item.key]:
            raise item.key_mistake(f"'{item.key}' is both a signal and a background of this channel", "rename one")
        key = ("component", channel.key, role, item.key)
        return scope.names.reuse(key, item, lambda: _component(item, setting, scope), fingerprint)

    with Attempts() as attempt:
        return tuple([attempt(component, item) for item in items])


def _component(item: Item, setting: Setting, scope: Scope) -> Component:
    _check_keys(item, setting)
    with Attempts() as attempt:
        scale = attempt(_scale, item["scale"], setting, scope)
        rate = attempt(_from_template if item["template"] else _from_yield, item, setting, scope)
        if rate is not None or not item["template"]:
            template, response = (rate or {}).get("template"), (rate or {}).get("response")
            entries = _template_axis(setting.axis, response)._replace(size=template.size) if template else None
            if rate and (histogram := _morphed_histogram(rate.get("shape"), setting)):
                observables = Domain(scope.names, histogram.observables).all_observables
                entries = histogram_axis(histogram.arguments["edges"], observables)
            modifiers = attempt(build_systematics, item["systematics"], entries, response, scope)
    if item["error_nuisances"]:
        if scale.size is not None:
            raise item["scale"].mistake("beside 'error_nuisances' the scale must be a single number, not a vector")
        modifiers.append(bin_errors(item["error_nuisances"], rate.pop("errors"), scope))
    elif rate.get("errors") is not None:
        scale = scale * vector_symbol(stat_name(setting.channel), len(rate["errors"]))
    role, color = item.ancestor(1).key, item["color"].value
    component = Component(**item.naming(), role=role, color=color, scale=scale, modifiers=tuple(modifiers), **rate)
    if _morphed_histogram(component.shape, setting):
        return _with_histogram_sides(component, item, setting, scope)
    return with_morphing(pruned(with_whole_sides(component, item, scope), setting.prune), item, scope)


def _morphed_histogram(shape: Shape | None, setting: Setting) -> Shape | None:
    """The shape, if shape systematics may act on it."""
    return shape if shape and shape.kind == "histogram" and setting.kind == "unbinned" else None


def _with_histogram_sides(component: Component, item: Item, setting: Setting, scope: Scope) -> Component:
    """Its contents are treated as a template. The nuisances become the argument `shifted_by` of the shape."""
    shape = component.shape
    assert shape
    contents = shape.arguments["contents"]
    component = pruned(with_whole_sides(replace(component, template=constant(contents)), item, scope), setting.prune)
    shifts = [modifier for modifier in component.modifiers if isinstance(modifier, Shifts)]
    for vectors in (modifier.vectors for modifier in component.modifiers if isinstance(modifier, VectorShifts)):
        shifts += [sides.whole(contents, False) for sides in vectors.values()]
    modifiers = [modifier for modifier in component.modifiers if not isinstance(modifier, Shifts | VectorShifts)]
    if shifts:
        modifiers.append(joined := Shifts.joined(shifts))
        for row in np.flatnonzero((np.minimum(joined.up, joined.down) < 0).any(axis=1))[:1]:
            raise item["systematics"].key_mistake(
                f"a side of '{joined.nuisances[row]}' is negative, as no shape can be"
            )
        nodes = tuple(scope.names.nodes.get(name) or _entry(name, scope) for name in joined.nuisances)
        shape = replace(shape, arguments={**shape.arguments, "shifted_by": nodes})
    return replace(component, template=None, shape=shape, modifiers=tuple(modifiers))


def _entry(name: str, scope: Scope) -> Node:
    vector, _, index = name.rpartition("[")
    return take(scope.names.nodes[vector], int(index[:-1]))


def _check_keys(item: Item, setting: Setting) -> None:
    refused = {}
    if setting.kind != "binned":
        keys = ("template", "errors", "response", *(("shape",) if setting.kind == "counting" else ()))
        refused = dict.fromkeys(keys, f"has no meaning in a channel of kind '{setting.kind}'")
    elif not item["template"]:
        refused = dict.fromkeys(("errors", "response"), "needs a 'template'")
        if setting.axis.overflow:
            refused["shape"] = "ends with the observable's range, so it cannot describe a channel with 'overflow'"
    else:
        refused = dict.fromkeys(("yield", "shape"), "cannot stand beside a 'template', which holds the expected counts")
        if item["response"]:
            refused["error_nuisances"] = "cannot stand beside a 'response'"
    for key, cause in refused.items():
        if item[key]:
            raise item[key].key_mistake(f"'{key}' {cause}")


def _scale(item: Item, setting: Setting, scope: Scope) -> Node:
    if not item:
        return constant(1)
    if (item.is_mapping and setting.kind == "binned") or (setting.axis.grid and is_nested(item)):
        return constant(read_contents(item, setting.axis, scope, "the scale").values)
    if setting.kind == "unbinned":
        return scope.scalar(item)
    scale = scope.expression(item)
    if scale.size is None:
        return scale
    setting.axis.check_size(item, scale.size, f"the scale of '{item.ancestor(1).key}'")
    return scale if setting.kind == "binned" else take(scale, 0)


def _from_yield(item: Item, setting: Setting, scope: Scope) -> dict[str, Any]:
    with Attempts() as attempt:
        if setting.needs_yield and not item["yield"]:
            needed = "a 'yield' or a 'template'" if setting.kind == "binned" else "a 'yield'"
            attempt.fail(item.key_mistake(f"the component '{item.key}' needs {needed}"))
        elif not item["shape"] and (setting.kind == "unbinned" or (setting.axis.size or 1) > 1):
            hint = "or give the counts per bin as a 'template'" if setting.kind == "binned" else None
            attempt.fail(item.key_mistake(f"the component '{item.key}' needs a 'shape'", hint))
        events = attempt(scope.scalar, item["yield"]) if item["yield"] else constant(1)
        if not item["shape"]:
            return {"events": events}
        if setting.kind == "binned" and not (
            setting.axis.grid or (setting.axis.edges is not None and setting.observables)
        ):
            raise item["shape"].key_mistake("a shape needs a channel with an 'observable' and 'bins'")
        domain = Domain(scope.names, setting.observables, setting.given)
        return {"events": events, "shape": build_shape(item["shape"], domain)}


def _template_axis(axis: Axis, response: Floats | None) -> Axis:
    return axis if response is None else Axis(response.shape[1], owner="the response", unit="column")


def _from_template(item: Item, setting: Setting, scope: Scope) -> dict[str, Any]:
    response = _response(item["response"], setting.axis, scope) if item["response"] else None
    axis, subject = _template_axis(setting.axis, response), f"the template of '{item.key}'"
    is_stored = item["template"].is_mapping or (axis.grid and is_nested(item["template"]))
    node = None if is_stored else scope.expression(item["template"])
    if node is None or node.is_number or axis.unmerged_edges:
        contents = read_contents(item["template"], axis, scope, subject)
        node = constant(contents.values)
    else:
        if node.size == 0:
            raise item["template"].mistake(f"{subject} is empty")
        axis.check_size(item["template"], node.size, subject)
        contents, node = Contents(node.value), node if node.size else node * constant([1.0])
    if item["errors"] and response is not None:
        folded = _response_errors(item["errors"], response, scope.at_start(node), scope)
        return {"template": node, "response": response, "errors": folded}
    if item["errors"] and node.symbols:
        raise item["errors"].key_mistake("'errors' needs a template of constants", "move the parameters to 'scale'")
    if item["template"]["weight"].is_mapping and str(item["errors"].value) == "from_template":
        message = "√Σw² understates the errors of a template from sWeights, whose bins also share those of their fit"
        raise item["errors"].mistake(message, "fit the sWeighted events in a channel of their own, or list the errors")
    errors = read_errors(item["errors"], contents, axis, scope) if item["errors"] else None
    return {"template": node, "response": response, "errors": errors}


def _response(item: Item, axis: Axis, scope: Scope) -> Floats:
    response = read_matrix(item, scope, "a response")
    if axis.size not in (None, len(response)):
        message = f"the response has {dimensions(response)}, but the channel has {counted(axis.size or 0, 'bin')}"
        raise item.mistake(message, "it needs one row for each bin, and one column for each entry of the template")
    return response


def _response_errors(item: Item, response: Floats, template: Floats, scope: Scope) -> Floats:
    """√Σⱼ(Eᵢⱼ tⱼ)² in each bin i."""
    if not (item.is_list or item["file"]) or item["column"] or item["counts"]:
        raise item.mistake("beside a 'response', 'errors' is a matrix with the error of each of its entries")
    errors = read_matrix(item, scope, "beside a 'response', 'errors'")
    if errors.shape != response.shape:
        raise item.mistake(f"the errors have {dimensions(errors)}, but the response has {dimensions(response)}")
    if (errors < 0).any():
        raise item.mistake(f"an error cannot be negative, but one is {errors.min():.10g}")
    return np.linalg.norm(errors * template, axis=1)


def stat_name(channel: str) -> str:
    return f"{channel}_stat"


def stat_parameter(channel: Item, components: tuple[Component, ...], scope: Scope) -> Parameter:
    """The pooled factor of the components that give errors. A bin with no content or no error keeps it at 1."""
    templates = [(c.response, scope.at_start(c.template)) for c in components if c.template]
    total = np.sum([values if response is None else response @ values for response, values in templates], axis=0)
    variance = np.sum([c.errors**2 for c in components if c.errors is not None], axis=0)
    is_empty = (total <= 0) | (variance == 0)
    ones = np.ones(len(total))
    sigma = np.divide(np.sqrt(variance), total, out=ones.copy(), where=~is_empty)
    return Parameter(
        name=stat_name(channel.key),
        place=channel.key_place,
        is_vector=True,
        value=ones,
        lower=0 * ones,
        upper=np.inf * ones,
        fixed=is_empty,
        constraint=NormalConstraint(mean=ones, sigma=sigma),
        groups=("simulation",),
    )
