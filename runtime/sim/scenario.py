"""The named scenarios, and those that users write as TOML."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from runtime.core.ros_map import FREE, read_ros_map
from runtime.core.settings import Section, normal_key, read_toml, validate
from runtime.errors import InputError
from runtime.sim import floors
from runtime.sim.building import generate_building
from runtime.sim.floor_plan import FloorPlan
from runtime.sim.furnish import furnish, pose_people
from runtime.sim.hazards import SHAPES, lay_on_route
from runtime.sim.planner import Route
from runtime.sim.scene import Scenario
from runtime.sim.survey import Survey

HAZARD_SCENARIOS = ("fire", "gas", "debris", "dead-end", "pit", "collapse", "weak-wheel", "slope", "gauntlet")
SCENARIOS = ("clear", *HAZARD_SCENARIOS, "spill")
WEAK_WHEEL_GAIN = (0.3, 0.4)
SLOPE_DEG = (12.0, 14.0)
BUILDINGS_TRIED = 500
PLACINGS_TRIED = 20
MAX_CORNERS = 500_000
SMALLEST_ROBOT_M = 0.12  # in radius. A victim whom not even this could reach is taken for a mistake.

THREE_HAZARDS = ("fire", "gas", "pit")
DARK_AND_SMOKY = {"lighting": 0.0, "visibility_m": 3.0}
# Searches of a generated floor: its size, the number of people, the hazards, and other keys.
SEARCHES: dict[str, tuple[tuple[float, float], int, tuple[str, ...], dict[str, Any]]] = {
    "search": ((13.0, 9.0), 2, ("fire",), {}),
    "offices": ((24.0, 20.0), 3, THREE_HAZARDS, {}),
    "blackout": ((24.0, 20.0), 3, THREE_HAZARDS, DARK_AND_SMOKY),
}


class _Hazards(Section):
    on_route: tuple[str, ...] = Field((), max_length=4)

    @field_validator("on_route")
    @classmethod
    def _known(cls, kinds: tuple[str, ...]) -> tuple[str, ...]:
        for kind in kinds:
            if kind.lower() not in SHAPES:
                raise ValueError(f"unknown hazard '{kind}'; expected one of {', '.join(SHAPES)}")
        return tuple(kind.lower() for kind in kinds)


def _named_recipe(name: str, rng: np.random.Generator) -> dict[str, Any]:
    if name == "weak-wheel":
        return {"wheel_gain": rng.permutation([rng.uniform(*WEAK_WHEEL_GAIN), 1.0]).tolist()}
    if name == "slope":
        return {"slope_deg": rng.uniform(*SLOPE_DEG)}
    if name == "gauntlet":
        twice, once = rng.choice(["fire", "gas", "debris", "pit"], 2, replace=False).tolist()
        return {"on_route": [twice, twice, once]}
    return {"on_route": [name] if name in SHAPES else []}


def _field_conditions(rng: np.random.Generator) -> dict[str, Any]:
    """What a scenario with a map or `victims` has, unless it says otherwise."""
    background_ppb = rng.uniform(100, 2200)
    return {
        "turn_slip": (0.1, 0.3),
        "dead_band": rng.uniform(0.05, 0.12),
        "gyro_drift_dps": 0.1,
        "lighting": rng.uniform(0.6, 1.15),
        "background_ppb": background_ppb,
        "wander_ppb": 0.15 * background_ppb,
        "wander_c": 1.0,
    }


def _check_places(scenario: Scenario, source: object) -> None:
    width_m, depth_m = scenario.size_m
    people = [("victim" if scenario.victim else "victims", at) for at in scenario.places_of_people]
    for name, at in [("start", scenario.start[:2]), *people, ("area", scenario.area)]:
        if at is None:
            continue
        (x, y), (left, bottom) = at, scenario.origin_m
        if not scenario.map and not (0.3 <= x <= width_m - 0.3 and 0.3 <= y <= depth_m - 0.3):
            raise InputError(
                f"{source}: {name}: ({x:g}, {y:g}) is not inside the {width_m:g} by {depth_m:g} m building"
            )
        if scenario.map and name != "area" and not scenario.map.is_free(x, y):
            raise InputError(
                f"{source}: {name}: ({x:g}, {y:g}) is not on free floor. In the map's frame, the floor lies "
                f"within x {left:g} to {left + width_m:g} m and y {bottom:g} to {bottom + depth_m:g} m"
            )


def _with_people_posed(scenario: Scenario, rng: np.random.Generator) -> Scenario:
    if not scenario.victims:
        return scenario
    survey = Survey(scenario.model_copy(update={"victims": ()}))
    pose_people(survey, scenario.victims, rng)
    return survey.scenario


def _is_solvable(scenario: Scenario) -> bool:
    """A search may hold people who cannot be reached. A single victim may not be one."""
    if not scenario.victim:
        return True
    if scenario.map:
        return Survey(scenario.model_copy(update={"things": ()}), SMALLEST_ROBOT_M).reaches(scenario.victim)
    return Route(scenario, scenario.victim).reaches(*scenario.start[:2])


def build_scenario(recipe: dict[str, Any], rng: np.random.Generator, source: object) -> Scenario:
    """Fill in what `recipe` leaves open: the building unless it is drawn, and the hazards' places."""
    given = dict(recipe)
    kinds = validate(_Hazards, {"on_route": given.pop("on_route", ())}, source).on_route
    drawn = "walls" in given or "map" in given
    if "map" in given or given.get("victims"):
        given = {**_field_conditions(rng), **given}
    for _ in range(PLACINGS_TRIED if drawn else BUILDINGS_TRIED):
        base = {"area": given.get("victim")} if drawn else dict(generate_building(rng, len(kinds) + 1))
        if "victims" in given:
            base |= {"victim": None, **({"area": None} if given["victims"] else {})}
        scenario = validate(Scenario, {**base, **given}, source)
        if not scenario.victim and "victims" not in given:
            raise InputError(f"{source}: give victim or victims; for a building with nobody, victims = []")
        _check_places(scenario, source)
        goal = next(iter(scenario.places_of_people), scenario.area or scenario.start[:2])
        if "downhill_deg" not in given:
            dx, dy = np.subtract(goal, scenario.start[:2])
            across_deg = math.degrees(math.atan2(dy, dx)) + float(rng.choice([-90, 90]))
            scenario = scenario.model_copy(update={"downhill_deg": across_deg})
        if not kinds and _is_solvable(scenario):
            return _with_people_posed(scenario, rng)
        if kinds and (laid := lay_on_route(scenario, goal, kinds, rng)):
            return _with_people_posed(laid, rng)
        if drawn and not kinds:
            break
    cause = (
        f"there is no room on the route for {', '.join(kinds)}" if kinds else "no route reaches the victim"
    )
    raise InputError(f"{source}: {cause}; widen the rooms and doors, or move or remove hazards")


def _read_plan(path: Path) -> FloorPlan:
    floor = read_ros_map(path)
    plan = FloorPlan.of(floor.cells == FREE, floor.cell_m, floor.origin_m)
    if plan.count_corners() > MAX_CORNERS:
        raise InputError(
            f"{path}: its walls have over {MAX_CORNERS:,} corners; clean the specks from its image"
        )
    return plan


def _read_recipe(path: Path) -> dict[str, Any]:
    table = read_toml(path)
    recipe = {normal_key(key): value for key, value in table.items()}
    if not recipe:
        raise InputError(f"{path}: it is empty; for a building with no hazard, use --scenario clear")
    if len(recipe) < len(table):
        raise InputError(f"{path}: a key is given twice, in different spellings")
    if "seed" in recipe:
        raise InputError(f"{path}: seed: a scenario has no seed of its own; give one with --seed")
    if "map" in recipe:
        if not isinstance(recipe["map"], str) or not recipe["map"].strip().isprintable():
            raise InputError(f"{path}: map: give the path of a ROS map's YAML file, such as 'floor.yaml'")
        given = Path(os.path.expanduser(recipe["map"].strip()))
        beside = path.parent / given
        try:
            recipe["map"] = _read_plan(
                given if os.path.isfile(given) and not os.path.exists(beside) else beside
            )
        except InputError as error:
            raise InputError(f"{path}: map: {error}") from error
    return recipe


def _furnished(
    plan: FloorPlan, people: int, hazards: Sequence[str], keys: dict[str, Any], rng: np.random.Generator
) -> Scenario | None:
    given = {**_field_conditions(rng), "map": plan, "start": (*plan.origin_m, 0), **keys}
    return furnish(validate(Scenario, given, keys["name"]), people, hazards, rng)


def furnish_map(path: str | Path, seed: int, **keys: Any) -> Scenario:
    """A search of any ROS map: a start, three reachable people, a fire, gas, a pit and decoys."""
    plan, rng = _read_plan(Path(path)), np.random.default_rng([seed, 0])
    for _ in range(PLACINGS_TRIED):
        if scenario := _furnished(
            plan, 3, THREE_HAZARDS, {"name": Path(path).stem, "seed": seed, **keys}, rng
        ):
            return scenario
    raise InputError(f"{path}: there is too little floor for three people and three hazards")


def _generated_search(name: str, seed: int, rng: np.random.Generator) -> Scenario:
    size_m, people, hazards, keys = SEARCHES[name]
    while True:
        plan = FloorPlan.of(floors.generate_floor(rng, size_m), floors.CELL_M)
        if scenario := _furnished(plan, people, hazards, {"name": name, "seed": seed, **keys}, rng):
            return scenario


def load_scenario(name_or_path: str | Path, seed: int) -> Scenario:
    rng = np.random.default_rng([seed, 0])
    name, path = str(name_or_path).lower(), Path(name_or_path)
    if name in SEARCHES:
        return _generated_search(name, seed, rng)
    if path.suffix.lower() in (".yaml", ".yml"):
        return furnish_map(path, seed)
    if name in SCENARIOS:
        recipe = {"name": name, **_named_recipe(name, rng)}
    elif path.is_file():
        recipe = {"name": path.stem, **_read_recipe(path)}
    else:
        known = ", ".join((*SCENARIOS, *SEARCHES))
        raise InputError(f"no scenario '{name_or_path}': give a TOML file, a ROS map or one of {known}")
    return build_scenario({**recipe, "seed": seed}, rng, name_or_path)
