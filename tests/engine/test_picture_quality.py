"""What the shipped weights do to a picture."""

import numpy as np
import pytest
from scenes import MODELS, enhancer, filmed, planar, psnr, scene

from issfd_cli.picture import Colour
from issfd_cli.settings import CONTEXT_BEFORE


def run(frames, model="fast", **look):
    return np.stack(list(enhancer(model, **look).frames(frames)))


@pytest.mark.parametrize("model", MODELS)
def test_a_dark_pan_is_lifted_and_cleaned_and_gains_from_its_neighbours(model):
    wide = scene(size=(96, 160), mean=0.09)
    clean = [wide[:, 2 * t : 2 * t + 128] for t in range(12)]
    dark = filmed(clean, 0.02)
    reference, plain = run(filmed(clean, 0), denoise=0), run(dark, denoise=0)
    out = run(dark, model)
    assert 90 <= out.mean() <= 140
    assert psnr(out, reference) > psnr(plain, reference) + 7
    alone = enhancer(model).image(dark[6])
    assert psnr(out[6], reference[6]) > psnr(alone, reference[6]) + 1


def test_flicker_is_taken_out():
    lights = np.exp(np.random.default_rng(1).normal(0, 0.1, 20))
    out = run(filmed([scene(mean=0.1) * light for light in lights]))
    assert np.abs(np.diff(out.mean((1, 2, 3)))).max() < 1


def test_highlights_do_not_flicker_in_the_lights_place():
    image = scene(mean=0.17)
    image[:32, :32] = 0.6
    out = run(filmed([image * light for light in [0.9, 1.1] * 6], 0))
    assert np.abs(np.diff(out[:, 4:28, 4:28].mean((1, 2, 3)))).max() < 1.5


@pytest.mark.parametrize("model", MODELS)
def test_the_first_frames_of_a_scene_are_as_clean_as_later_ones(model):
    frames = filmed([scene(mean=0.08)] * 12, 0.03)
    scores = [psnr(out, run(filmed([scene(mean=0.08)], 0))[0]) for out in run(frames, model)]
    assert min(scores[:3]) > scores[-1] - 1


@pytest.mark.parametrize("model", MODELS)
def test_well_lit_and_black_footage_is_untouched(model):
    for frames in filmed([scene(mean=0.4)] * 3), [np.zeros((48, 64, 3), np.uint8)] * 3:
        assert np.array_equal(run(frames, model), frames)


def test_the_effect_fades_in_smoothly_below_well_lit():
    means = [enhancer().image(filmed([scene(mean=m / 255)])[0]).mean() for m in range(104, 30, -4)]
    assert np.abs(np.diff(means)).max() < 10
    assert min(means) >= 80


@pytest.mark.parametrize("model", MODELS)
def test_bars_stay_black_and_do_not_count(model):
    frames = filmed([scene(mean=0.08)] * 3)
    boxed = run([np.pad(frame, ((26, 26), (0, 0), (0, 0))) for frame in frames], model)
    assert boxed[:, :16].max() == boxed[:, -16:].max() == 0
    assert boxed[:, :24].max() <= 2
    assert boxed[:, 26:-26].mean() == pytest.approx(run(frames, model).mean(), rel=0.06)


def test_night_stays_night():
    image = scene(mean=0.3)
    image[:64] = 0.003
    assert run(filmed([image], 0.002))[0, :60].mean() < 6


def test_a_sensors_purple_floor_does_not_become_fog():
    out = run(filmed([scene(mean=0.008) + np.array([9, 7, 10]) / 255] * 4, 0.004))
    red, green, blue = out.mean((0, 1, 2))
    assert green < 70
    assert max(red, blue) < 1.15 * green


@pytest.mark.parametrize("mean", [0.1, 0.45])
def test_a_fade_stays_a_fade(mean):
    lights = [1] * 8 + list(np.linspace(1, 0, 24)) + [0] * 4
    means = run(filmed([scene(mean=mean) * light for light in lights], 0)).mean((1, 2, 3))
    assert means[-4:].max() == 0
    assert np.diff(means).max() < 1.5
    assert means[20] < 0.75 * means[0]


@pytest.mark.parametrize("model", MODELS)
def test_a_cut_leaves_no_ghost_and_no_ramp(model):
    first, second = filmed([scene(1, mean=0.06)] * 5), filmed([scene(2, mean=0.11)] * 5)
    assert np.array_equal(run(first + second, model), [*run(first, model), *run(second, model)])


@pytest.mark.parametrize("model", MODELS)
def test_a_segment_matches_an_unbroken_run(model):
    wide, start = scene(size=(64, 180), mean=0.08)[..., 1], CONTEXT_BEFORE + 7
    frames = filmed([wide[:, t : t + 96] * (1 + t / 200) for t in range(start + 6)], 0.02)
    pictures = [planar(frame + 16) for frame in frames]
    whole = list(enhancer(model).pictures(pictures))[start:]
    part = list(enhancer(model).pictures(pictures[7:], skip=CONTEXT_BEFORE))
    for a, b in zip(whole, part, strict=True):
        assert psnr(a.planes[0], b.planes[0]) > 40
        assert abs(a.planes[0].mean() - b.planes[0].mean()) < 0.5


def test_fields_are_not_smeared_together():
    luma = 16 + 219 * scene(size=(64, 192), mean=0.08)[..., 1]
    luma[:, :96] = 26
    luma[0::2, 16:40] = luma[1::2, 56:80] = 50
    out = next(enhancer(shadows=0).pictures([planar(luma, interlaced=True)])).planes[0].astype(int)
    assert out[0::2, 20:36].min() > out[1::2, 20:36].max() + 50
    assert abs(out[1::2, 20:36].mean() - out[:, :12].mean()) < 3


@pytest.mark.parametrize(("transfer", "shadow"), [("hlg", 0.15), ("pq", 0.3)])
def test_hdr_is_lifted_and_keeps_its_highlights(transfer, shadow):
    signal = scene()[..., 1] * shadow + shadow / 4
    signal[8:16, 8:16] = 0.9
    picture = planar(64 + 876 * signal, Colour("bt2020", False, 10, transfer))
    out = next(enhancer().pictures([picture]))
    assert out.colour == picture.colour
    assert 80 + picture.planes[0].mean() < out.planes[0].mean() < 600
    assert out.planes[0][10:14, 10:14].mean() == pytest.approx(64 + 876 * 0.9, abs=12)


def test_the_controls_do_what_they_say():
    frames = filmed([scene(mean=0.06) * np.array([1.3, 1, 0.6])] * 3, 0.01)
    usual = run(frames)
    assert run(frames, brightness=-1).mean() + 15 < usual.mean()
    assert run(frames, brightness=1).mean() - 15 > usual.mean()
    grain = [np.diff(run(frames, denoise=d).astype(int), axis=0).std() for d in (0, 0.5, 1)]
    assert grain[0] > 1.5 * grain[1] > 2.25 * grain[2]
    assert np.ptp(usual.mean((0, 1, 2))) > 40
    assert np.ptp(run(frames, neutral=True).mean((0, 1, 2))) < 8


@pytest.mark.parametrize("model", MODELS)
def test_the_middle_of_a_large_still_is_cleaned_as_well_as_a_training_crop(model):
    frame = filmed([np.full((640, 640, 3), 0.08)], 0.015)[0]
    small, large = (enhancer(model).image(frame[:side, :side]) for side in (124, 640))
    assert large[256:384, 256:384, 1].std() < 1.5 * small[..., 1].std() + 0.5
