"""ROS map_server files: a YAML file that gives the scale and place of an image of the floor."""

import math
import warnings
from pathlib import Path, PureWindowsPath
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from runtime.core.arrays import Array
from runtime.core.settings import normal_key, read_typed_text, validate
from runtime.errors import InputError, import_extra

FREE, OCCUPIED, UNKNOWN = 0, 100, -1  # as in nav_msgs/OccupancyGrid
MAX_YAML_BYTES = 1 << 16
MAX_CELLS = 64_000_000  # 400 m a side, at 5 cm
_WHITE, _GREY, _BLACK = 254, 205, 0  # what map_saver draws for free, unknown and occupied


class RosMap(NamedTuple):
    cells: NDArray[np.int8]  # by row (y, the lowest first) and column (x)
    cell_m: float
    origin_m: tuple[float, float]  # the lower left corner of the first cell


class _Metadata(BaseModel):
    """Other keys are passed over, as map_server passes them over."""

    model_config = ConfigDict(allow_inf_nan=False, str_strip_whitespace=True, defer_build=True)

    image: str = Field(min_length=1)
    resolution: float = Field(ge=0.001, le=1.0)
    origin: tuple[float, float, float]
    negate: bool = False
    occupied_thresh: float = Field(0.65, ge=0, le=1)
    free_thresh: float = Field(0.196, ge=0, le=1)
    mode: Literal["trinary", "scale", "raw"] = "trinary"

    @field_validator("mode", mode="before")
    @classmethod
    def _fold_case(cls, mode: Any) -> Any:
        return mode.strip().lower() if isinstance(mode, str) else mode

    @field_validator("origin", mode="before")
    @classmethod
    def _check_origin(cls, origin: Any) -> Any:
        if not isinstance(origin, list) or len(origin) != 3:
            raise ValueError("expected three numbers with decimal points, such as [-10.0, -10.0, 0.0]")
        # map_saver writes this yaw for a map that was published with an empty quaternion.
        return [*origin[:2], 0.0] if origin[2] in ("nan", "-nan") else origin

    @model_validator(mode="after")
    def _check_thresholds(self) -> "_Metadata":
        if self.free_thresh > self.occupied_thresh:
            raise ValueError("free_thresh is above occupied_thresh; map_saver writes 0.196 and 0.65")
        return self


def _read_metadata(path: Path) -> _Metadata:
    yaml = import_extra("yaml", "ground")
    limit, advice = (
        "64 KiB; give the map's YAML file, not its image",
        "give the map's YAML file, saved as UTF-8",
    )
    text = read_typed_text(path, MAX_YAML_BYTES, limit, advice).replace("\t", " ")
    try:
        root = yaml.compose(text, yaml.BaseLoader)
        table = yaml.load(text, yaml.BaseLoader)  # All values stay text: YAML 1.1 has no number 5e-2.
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply for a map's YAML file") from error
    if not isinstance(table, dict):
        raise InputError(f"{path}: expected lines such as 'image: map.pgm' and 'resolution: 0.05'")
    keys = [normal_key(key.value) for key, _ in root.value]
    if twice := [key for key in _Metadata.model_fields if keys.count(key) > 1]:
        raise InputError(f"{path}: the key '{twice[0]}' is given twice")
    return validate(_Metadata, {normal_key(key): value for key, value in table.items()}, path)


def _find_image(path: Path, name: str) -> Path:
    """map_saver writes the path that it was given, which is wrong once the two files are copied."""
    for image in (path.parent / name, path.parent / PureWindowsPath(name).name):
        if image.is_file():
            return image
    raise InputError(f"{path}: its image, {name}, is not there; put it beside the YAML file")


def _read_shades(path: Path) -> tuple[Array, Array]:
    """Each pixel's lightness, from 0 to 255, and whether it is opaque."""
    pillow = import_extra("PIL.Image", "ground")
    too_large = InputError(f"{path}: over the limit of {MAX_CELLS:,} pixels; crop it, or use larger cells")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pillow.DecompressionBombWarning)  # Our limit is lower.
            image = pillow.open(path, formats=("PPM", "PNG", "BMP", "JPEG", "GIF", "TIFF"))
        with image:
            if image.width * image.height > MAX_CELLS:
                raise too_large
            if image.mode.startswith("I"):  # 16 bits
                return (np.asarray(image) >> 8).astype(np.uint8), np.array(True)
            if image.mode == "L" and "transparency" not in image.info:
                return np.asarray(image), np.array(True)
            pixels = np.asarray(image.convert("RGBA"))
            return (pixels[..., :3].sum(axis=2, dtype=np.uint16) // 3).astype(np.uint8), pixels[..., 3] == 255
    except pillow.DecompressionBombError as error:
        raise too_large from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{path}: is cut short, or is not a PGM or PNG image ({error})") from error


def _classify(metadata: _Metadata, shades: Array) -> NDArray[np.int8]:
    levels = np.arange(256)
    if metadata.mode == "raw":
        occupancy = np.where(levels <= 100, levels / 100, np.nan)
    else:
        occupancy = (levels if metadata.negate else 255 - levels) / 255
    kinds = np.select(
        [occupancy > metadata.occupied_thresh, occupancy < metadata.free_thresh], [OCCUPIED, FREE], UNKNOWN
    ).astype(np.int8)
    # ROS 2's map_saver writes a free_thresh of 0.25, by which its own grey for "unknown" would be free.
    if metadata.mode == "trinary" and kinds[_GREY] == FREE and shades.max() >= _WHITE:
        kinds[_GREY] = UNKNOWN
    return kinds[shades]


def _turned(upright: RosMap, yaw_rad: float, source: Path) -> RosMap:
    """The map, turned about its origin and drawn again on cells that follow the axes."""
    height, width = upright.cells.shape
    cos, sin = math.cos(yaw_rad), math.sin(yaw_rad)
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ np.array(
        [[cos, sin], [-sin, cos]]
    )
    low = corners.min(axis=0)
    columns, rows = np.ceil(corners.max(axis=0) - low - 1e-2).astype(int)
    if rows * columns > MAX_CELLS:
        raise InputError(f"{source}: turned by its origin's yaw, it is over the limit of {MAX_CELLS:,} cells")
    cells = np.full((rows, columns), UNKNOWN, np.int8)
    x = low[0] + np.arange(columns) + 0.5
    for row in range(rows):
        y = low[1] + row + 0.5
        along, across = x * cos + y * sin, y * cos - x * sin
        inside = (along >= 0) & (along < width) & (across >= 0) & (across < height)
        cells[row, inside] = upright.cells[across[inside].astype(int), along[inside].astype(int)]
    x_m, y_m = (upright.origin_m + low * upright.cell_m).tolist()
    return RosMap(cells, upright.cell_m, (x_m, y_m))


def read_ros_map(path: Path) -> RosMap:
    metadata = _read_metadata(path)
    shades, opaque = _read_shades(_find_image(path, metadata.image))
    cells = np.where(opaque, _classify(metadata, shades), np.int8(UNKNOWN))[::-1].copy()
    if not (cells == FREE).any():
        raise InputError(f"{path}: no cell of {metadata.image} is free; check 'negate' and 'free_thresh'")
    x_m, y_m, yaw_rad = metadata.origin
    upright = RosMap(cells, metadata.resolution, (x_m, y_m))
    return _turned(upright, yaw_rad, path) if yaw_rad else upright


def ros_map_files(floor: RosMap) -> dict[str, bytes]:
    """`map.yaml` and its image, by name, as map_saver writes them."""
    shades = np.full(floor.cells.shape, _GREY, np.uint8)
    shades[floor.cells == FREE], shades[floor.cells == OCCUPIED] = _WHITE, _BLACK
    metadata = (
        f"image: map.pgm\nresolution: {floor.cell_m:.6f}\n"
        f"origin: [{floor.origin_m[0]:.6f}, {floor.origin_m[1]:.6f}, 0.000000]\n"
        "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
    )
    header = f"P5\n{len(shades[0])} {len(shades)}\n255\n"
    return {"map.pgm": header.encode() + shades[::-1].tobytes(), "map.yaml": metadata.encode()}
