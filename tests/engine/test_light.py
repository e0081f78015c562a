"""How the shipped weights light a scene: lamps, colour at high gain, and what is not a fault."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scenes import MODELS, enhancer, filmed, night, photo, planar, psnr, under

from issfd_cli import Enhancer, Look, SettingsError
from issfd_cli.model.colour import TO_RGB, TO_YCBCR
from issfd_cli.picture import Colour, Picture

PHOTOS = ["coffee", "chelsea", "astronaut"]


def run(frames, model="fast", **look):
    return np.stack(list(enhancer(model, **look).frames(frames))).astype(float)


def means(frames):
    return np.mean(frames, (1, 2, 3))


def ablated(**changes):
    engine = Enhancer("fast", "cpu")
    engine._tuned.network.config = replace(engine._tuned.network.config, **changes)
    return lambda frames: np.stack(list(engine.frames(frames))).astype(float)


def coded(image, cb=0, cr=0):
    """An RGB picture as limited-range 4:2:0, with chroma offsets in codes."""
    luma, *chroma = np.moveaxis(image @ TO_YCBCR.T, 2, 0)
    halves = (cv2.resize(c, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for c in chroma)
    planes = 16 + 219 * luma, *(128 + 224 * h + x for h, x in zip(halves, (cb, cr), strict=True))
    return Picture(tuple(plane.round().astype(np.uint8) for plane in planes))


def decoded(picture):
    luma, *chroma = (plane.astype(np.float32) for plane in picture.planes)
    full = [cv2.resize(plane - 128, luma.shape[::-1]) / 224 for plane in chroma]
    return (np.stack([(luma - 16) / 219, *full], 2) @ TO_RGB.T).clip(0, 1) * 255


@pytest.mark.parametrize("name", PHOTOS)
def test_shadows_open_and_the_lit_part_keeps_its_contrast(name):
    image, lit = night(name)
    frames = filmed([image] * 2, 0.003)
    source, out, even = frames[0].astype(float), run(frames)[0], run(frames, shadows=0)[0]
    assert out[lit < 0.02].mean() > 1.7 * source[lit < 0.02].mean()
    assert out[lit > 0.9].mean() < 1.35 * source[lit > 0.9].mean()
    assert out[lit > 0.9].std() > 0.8 * source[lit > 0.9].std()
    assert even[lit > 0.9].mean() > out[lit > 0.9].mean() + 15
    assert even[lit < 0.02].mean() < out[lit < 0.02].mean()


def test_without_gie_net_a_lamp_lit_scene_is_further_from_its_reference():
    image, lit = night()
    frames, wanted = (
        filmed([image], 0.003),
        under(photo("chelsea"), (0.03 + lit[..., None]) ** (1 / 3)),
    )
    errors = [
        np.log((f(frames)[0] + 20) / (255 * wanted + 20)).std()
        for f in (run, ablated(illumination=False))
    ]
    assert errors[0] < 0.7 * errors[1]


def test_a_doorway_draws_no_halo():
    image = photo("chelsea")
    door = np.zeros(image.shape[:2])
    door[20:120, 60:120] = 1
    light = 0.03 + 0.97 * cv2.GaussianBlur(door, (0, 0), 0.7)[..., None]
    frames = filmed([under(image, light)], 0.002)
    ratio = (run(frames)[0] + 14).sum(2) / (frames[0] + 14.0).sum(2)
    beside, far = ratio[40:100, 124:128].mean(), ratio[40:100, 150:200].mean()
    assert beside == pytest.approx(far, rel=0.12)
    assert ratio[40:100, 112:116].mean() < 0.7 * far


def test_the_memory_keeps_the_rest_of_a_scene_still_while_a_beam_sweeps_it():
    image, across = photo("chelsea"), np.arange(216)[:, None]
    lights = [0.02 + (8 <= t < 12) * 0.9 * (abs(across - 20 * t + 140) < 25) for t in range(20)]
    frames = filmed([under(image, light) for light in lights], 0.003)
    held, unheld = (np.ptp(means(f(frames)[:, :, 150:])) for f in (run, ablated(memory=1)))
    assert held < 4
    assert unheld > 3 * held


@pytest.mark.parametrize("flash", [[4], [2], [6, 3, 1.8], [3, 1, 3]])
def test_lightning_stays_lightning(flash):
    lights = [1] * 10 + flash + [1] * 10
    frames = filmed([photo() * 0.12 * light for light in lights], 0.008)
    out = means(run(frames))
    assert out[10] > out[9] + 30
    assert np.ptp([*out[:10], *out[-10:]]) < 2


def test_it_is_the_gate_that_keeps_lightning():
    frames = filmed([photo() * 0.12 * light for light in [1] * 8 + [3] + [1] * 8], 0.008)
    assert np.ptp(means(ablated(tau=0)(frames))) < 0.3 * np.ptp(means(run(frames)))


def test_a_lamp_that_is_switched_on_is_followed_at_once():
    frames = filmed([photo() * 0.1] * 16 + [photo() * 0.4] * 16, 0.008)
    out = means(run(frames))
    assert max(np.ptp(out[:16]), np.ptp(out[16:])) < 3
    assert 80 < out.min() < out.max() < 145


@pytest.mark.parametrize(("length", "way"), [(12, 1), (45, 1), (20, -1)])
def test_a_well_lit_fade_is_left_alone(length, way):
    lights = [1] * 6 + list(np.linspace(1, 0, length)) + [0] * 3
    frames = filmed([photo("astronaut") * light for light in lights[::way]], 0)
    assert np.abs(means(run(frames)) - means(frames)).max() < 5


@pytest.mark.parametrize("colour", [(16, 24, 40), (30, 30, 30), (45, 8, 12), (0, 0, 0)])
def test_a_title_card_is_left_alone(colour):
    card = np.full((270, 480, 3), colour, np.uint8)
    cv2.putText(card, "Chapter two", (90, 140), cv2.FONT_HERSHEY_DUPLEX, 1.4, (190,) * 3, 2)
    assert np.abs(run([card] * 2) - card).max() <= 1


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("sky", "softness"), [(30, 0.1), (22, 0.7), (45, 0.1)])
def test_a_starry_sky_stays_dark_and_keeps_its_stars(model, sky, softness):
    stars = np.zeros((135, 240))
    stars[15::30, 12::24] = np.array([12, 30, 80, 180])[:, None]
    stars = cv2.GaussianBlur(stars, (0, 0), softness)
    rng = np.random.default_rng(0)
    pictures = [planar(sky + stars + rng.normal(0, 1.5, stars.shape)) for _ in range(6)]
    out = np.mean([picture.planes[0] for picture in enhancer(model).pictures(pictures)], 0)
    before, after = (x[15::30, 12::24].mean(1) for x in (sky + stars, out))
    assert np.median(out) <= 70
    assert (after >= before).all()
    assert np.diff([np.median(out), *after]).min() > 0


@pytest.mark.parametrize("colour", [(255, 255, 255), (128, 128, 128), (240, 200, 30)])
@pytest.mark.parametrize("margins", [(0, 40), (30, 0), (20, 90)])
def test_bright_bars_and_borders_do_not_count(colour, margins):
    frame = filmed([photo() * 0.12], 0.005)[0]
    top, left = margins
    boxed = cv2.copyMakeBorder(frame, top, top, left, left, cv2.BORDER_CONSTANT, value=colour)
    out = run([boxed])[0]
    assert out[top : top + 144, left : left + 216].mean() > 0.75 * run([frame]).mean()
    assert np.abs(out[:8, :8] - colour).max() < 25


@pytest.mark.parametrize("floor", [10, 23, 40])
def test_raised_blacks_are_not_raised_further(floor):
    frames = filmed([photo() * 0.12 + floor / 255] * 3, 0.005)
    out = run(frames).mean(3)
    assert np.quantile(out, 0.01) < max(40, floor + 8)
    assert out.std() > 2.5 * np.mean(frames, 3).std()


def test_hidden_pixels_do_not_count():
    alpha = cv2.circle(np.zeros((144, 216), np.uint8), (108, 72), 55, 255, -1)
    frame, outs = filmed([photo() * 0.12], 0.005)[0], []
    for hidden in (0, 255):
        planes = tuple(np.where(alpha, plane, hidden) for plane in np.moveaxis(frame, 2, 0))
        picture = Picture(planes, Colour("rgb", True), alpha=alpha)
        outs.append(np.stack(next(enhancer().pictures([picture])).planes)[:, 40:104, 76:140].mean())
    assert outs[0] == pytest.approx(outs[1], abs=2)
    assert outs[0] > 3 * frame[40:104, 76:140].mean()


@pytest.mark.parametrize(("cb", "cr"), [(-1, -1), (1, 0), (2, 1), (0, -2)])
@pytest.mark.parametrize("level", [0.04, 0.15])
def test_a_chroma_offset_does_not_become_a_colour(cb, cr, level):
    grey = photo().mean(2, keepdims=True).repeat(3, 2) * level
    out = next(enhancer().pictures([coded(grey, cb, cr)] * 2))
    assert out.planes[0].mean() > 55
    assert [plane.mean() for plane in out.planes[1:]] == pytest.approx([128, 128], abs=3)


def test_a_real_colour_is_kept():
    image = photo("chelsea")
    out = run(filmed([under(image, 0.03)] * 2, 0.003))[0].mean((0, 1))
    assert out / out.sum() == pytest.approx(image.mean((0, 1)) / image.mean((0, 1)).sum(), abs=0.03)


def test_a_red_badge_stays_red():
    frame = filmed([photo() * 0.12], 0.005)[0]
    frame[8:24, 8:44] = 240, 20, 50
    assert run([frame])[0, 12:20, 14:38].mean((0, 1)) == pytest.approx((245, 22, 53), abs=12)


def test_planes_and_rgb_arrays_give_the_same_picture():
    picture = coded(photo() * 0.06, cb=1.6)
    as_planes = decoded(next(enhancer().pictures([picture])))
    as_array = enhancer().image(decoded(picture).round().astype(np.uint8))
    assert as_array.mean((0, 1)) == pytest.approx(as_planes.mean((0, 1)), abs=6)
    assert psnr(cv2.blur(as_array, (5, 5)), cv2.blur(as_planes, (5, 5))) > 30


def test_a_negative_brightness_lifts_less_and_leaves_white_white():
    frame = filmed([night()[0]], 0.003)[0]
    frame[10:30, 180:200] = 255
    usual, less, least = (run([frame], brightness=stops)[0] for stops in (0, -1, -4))
    assert usual.mean() - 10 > less.mean() > least.mean() > frame.mean() - 1
    assert least[14:26, 184:196].min() >= 250


def test_saturation_scales_the_colours_alone():
    frames = filmed([photo("chelsea") * 0.15], 0.003)
    usual, grey, half = (run(frames, saturation=s) @ TO_YCBCR.T for s in (1, 0, 0.5))
    assert np.abs(grey[..., 1:]).max() < 1
    assert np.abs(half - usual * (1, 0.5, 0.5)).mean() < 0.5


def test_flicker_can_be_kept():
    frames = filmed([photo() * 0.12 * light for light in [0.92, 1.08] * 5], 0.005)
    assert np.abs(np.diff(means(run(frames)))).max() < 1
    assert np.abs(np.diff(means(run(frames, deflicker=False)))).min() > 6


@pytest.mark.parametrize("model", MODELS)
def test_keeping_the_exposure_only_cleans(model):
    clean = [photo("chelsea") * 0.15 * light for light in [0.92, 1.08] * 4]
    frames = filmed(clean, 0.015)
    out = run(frames, model, exposure="keep")
    assert np.abs(means(out) - means(frames)).max() < 1.5
    assert psnr(out, 255 * np.array(clean)) > psnr(frames, 255 * np.array(clean)) + 6


@pytest.mark.parametrize(
    "look", [{"shadows": -1}, {"shadows": np.nan}, {"saturation": 9}, {"exposure": "bright"}]
)
def test_a_look_out_of_range_is_refused(look):
    with pytest.raises(SettingsError, match=next(iter(look))):
        Look(**look)


@pytest.mark.parametrize("colour", [(1, 1, 1), (1.5, 0.9, 0.5)])
def test_a_plain_dark_wall_is_not_taken_for_a_card(colour):
    wall = np.linspace(6, 22, 160)[None, :, None] * np.ones((90, 1, 1)) * colour
    assert run([wall.round().astype(np.uint8)]).mean() > 4 * wall.mean()


@pytest.mark.parametrize("model", MODELS)
def test_an_empty_sky_holds_still_while_the_lit_street_moves(model):
    street, frames = photo(size=(72, 320)) * 0.3, np.full((10, 144, 216, 3), 2, np.uint8)
    frames[:, 72:] = filmed([street[:, 8 * t : 8 * t + 216] for t in range(10)], 0.01)
    assert np.abs(np.diff(means(run(frames, model)[:, :24]))).max() < 0.5
