import numpy as np
import pytest

from runtime.errors import InputError
from tests.models.builders import contract_for, policy_for, profile_for, readings, sum_graph

HEIGHT, WIDTH = 16, 32
FRAMES = np.random.default_rng(0).integers(0, 256, (3, HEIGHT, WIDTH, 3), np.uint8)
GREY = FRAMES @ [0.299, 0.587, 0.114]
PLANES = FRAMES.transpose(0, 3, 1, 2)


def camera_policy(folder, shape, dtype, obs, width=WIDTH):
    profile = profile_for(camera={"driver": "simulated", "width": width, "height": HEIGHT})
    return policy_for(folder, sum_graph(shape, dtype=dtype), contract_for(obs), {}, profile)


@pytest.mark.parametrize(
    ("obs", "expected"),
    [
        ({"camera": {"layout": "nthwc", "color": "rgb"}}, FRAMES[None, 1:]),
        ({"camera": {"layout": "hwc", "color": "bgr"}}, FRAMES[2, ..., ::-1]),
        ({"camera": {"layout": "NCHW", "color": "RGB"}}, np.concatenate(PLANES[1:])[None]),
        ({"camera": {"layout": "nhwc", "color": "rgb"}}, np.concatenate(FRAMES[1:], -1)[None]),
        ({"camera": {"layout": "nchw", "color": "gray"}}, GREY[None].round().astype(np.uint8)),
        ({"camera": {"layout": "nwh", "color": "grey", "scale": 1 / 255}}, GREY[2].T[None] / 255),
        (
            {"camera": {"layout": "nchw", "color": "rgb", "offset": [1, 2, 3], "scale": [0.1, 0.2, 0.3]}},
            ((FRAMES[2] - [1, 2, 3]) * [0.1, 0.2, 0.3]).transpose(2, 0, 1)[None],
        ),
        ({"camera": {"layout": "thwc", "color": "rgb"}, "history_order": "newest_first"}, FRAMES[::-1]),
        ({"camera": {"layout": "thwc", "color": "rgb"}}, FRAMES[[0, 0, 1, 2]]),
        (
            {"camera": {"layout": "thwc", "color": "rgb"}, "history_start": "zeros"},
            np.concatenate([0 * FRAMES[:1], FRAMES]),
        ),
    ],
)
def test_frames_reach_the_graph_as_it_was_trained(tmp_path, obs, expected):
    policy = camera_policy(
        tmp_path, expected.shape, np.uint8 if expected.dtype == np.uint8 else np.float32, obs
    )
    for frame in FRAMES:
        assert policy.run(readings(frame=frame))
    errors = np.abs(policy.graph.inputs["obs"] - expected.astype(float))
    assert errors.max() <= 1 and errors.mean() < 1e-3  # Grey that lies on a half may round either way.


RGB = {"camera": {"layout": "nhwc", "color": "rgb"}}


def test_the_learner_sees_a_thumbnail_and_replay_needs_no_frame(tmp_path):
    policy = camera_policy(tmp_path, (1, HEIGHT, WIDTH, 3), np.uint8, RGB)
    frame = np.zeros_like(FRAMES[0])
    frame[:4, -8:] = 255
    policy.run(readings(frame=frame))
    logged, action = policy.perceived.copy(), policy.action.tolist()
    assert policy.features[:16].tolist() == [0, 0, 0, 1] + [0] * 12
    assert not policy.run(readings())
    assert policy.run(readings(), logged)
    assert policy.action.tolist() == action


@pytest.mark.parametrize(
    ("shape", "dtype", "width", "message"),
    [
        ((1, HEIGHT, WIDTH, 3), np.uint8, 64, "frames of 32×16, but the profile's camera gives 64×16"),
        ((1, HEIGHT, WIDTH, 3), np.float32, WIDTH, "camera.scale: the input is float32"),
        ((HEIGHT, WIDTH, 3), np.uint8, WIDTH, "has 4 axes, but the input has 3"),
        ((1, 3, HEIGHT, WIDTH), np.uint8, WIDTH, "32 colour planes"),
    ],
)
def test_an_image_that_does_not_fit_is_refused(tmp_path, shape, dtype, width, message):
    with pytest.raises(InputError, match=message):
        camera_policy(tmp_path, shape, dtype, RGB, width)
