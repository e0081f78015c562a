import cv2
import numpy as np
import pytest
import tifffile
from clips import enhance
from PIL import Image, ImageCms, ImageOps, PngImagePlugin
from scenes import filmed, scene

from issfd_cli import InputError, OutputError, VideoOptions
from issfd_cli.picture import Colour, Picture
from issfd_cli.video.clip import Frame
from issfd_cli.video.geometry import upright
from issfd_cli.video.outputs import read_stamp
from issfd_cli.video.pixels import interleave
from issfd_cli.video.reader import read_pictures
from issfd_cli.video.stills.read import read_still
from issfd_cli.video.stills.still import ORIENTATION_MATRICES

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ORIENTATION, MAKE, GPS = 0x112, 0x10F, 0x8825


def photo():
    """Dark, reddish, and brightest at the top left."""
    array = np.full((24, 40, 3), (20, 10, 5), np.uint8)
    array[:8, :8] = 30
    return array


def save(path, orientation=6):
    exif = Image.Exif()
    exif.update({ORIENTATION: orientation, MAKE: "Acme", GPS: {1: "N"}})
    Image.fromarray(photo()).save(path, exif=exif.tobytes(), icc_profile=PROFILE)
    return path


def shown(path):
    with Image.open(path) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB")).astype(int)


@pytest.mark.parametrize("suffix", [".png", ".JPG", ".tif", ".webp"])
def test_only_the_picture_changes(tmp_path, suffix):
    source = save(tmp_path / f"a{suffix}")
    output = enhance(source).output
    assert output == tmp_path / f"a.enhanced{suffix}"
    before, after = shown(source), shown(output)
    assert after.shape == before.shape == (40, 24, 3)
    assert after.mean() > 3 * before.mean()
    assert np.corrcoef(before.ravel(), after.ravel())[0, 1] > 0.95
    with Image.open(output) as image:
        assert image.info["icc_profile"] == PROFILE
        assert image.getexif()[MAKE] == "Acme"
        assert image.getexif().get_ifd(GPS) == {1: "N"}
    assert read_stamp(output) and not read_stamp(source)


def test_stripping_keeps_only_what_shows_it_correctly(tmp_path):
    source = save(tmp_path / "a.jpg")
    output = enhance(source, options=VideoOptions(strip_metadata=True)).output
    with Image.open(output) as image:
        assert image.getexif()[ORIENTATION] == 6
        assert not {MAKE, GPS} & image.getexif().keys()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_compare_shows_the_input_on_the_left(tmp_path, orientation):
    source = save(tmp_path / "a.png", orientation)
    pair = shown(enhance(source, options=VideoOptions(compare=True)).output)
    assert np.array_equal(np.hsplit(pair, 2)[0], shown(source))


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bits_survive(tmp_path, suffix, channels):
    array = np.random.default_rng(0).integers(40000, 40200, (9, 7, channels), np.uint16)
    cv2.imwrite(str(tmp_path / f"a{suffix}"), array)
    output = enhance(tmp_path / f"a{suffix}").output  # bright and clean, so it is copied
    assert np.array_equal(np.atleast_3d(cv2.imread(str(output), cv2.IMREAD_UNCHANGED)), array)
    assert read_stamp(output)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_turned_deep_tiff_stays_upright_with_its_profile(tmp_path, suffix):
    source, deep = tmp_path / "a.tif", photo().astype(np.uint16) * 257
    tifffile.imwrite(source, deep, iccprofile=PROFILE, extratags=[(ORIENTATION, "H", 1, 6, True)])
    still = read_still(enhance(source, tmp_path / f"b{suffix}").output)
    assert (still.icc_profile, still.display_matrix) == (PROFILE, None)
    expected = np.rot90(deep, -1).ravel()
    assert np.corrcoef(interleave(still.frame).ravel(), expected)[0, 1] > 0.99


@pytest.mark.parametrize(
    ("mode", "suffix"), [("CMYK", ".jpg"), ("P", ".png"), ("LA", ".png"), ("L", ".bmp")]
)
def test_other_modes_are_brightened(tmp_path, mode, suffix):
    source = tmp_path / f"a{suffix}"
    Image.fromarray(photo()).convert(mode, palette=Image.Palette.ADAPTIVE).save(source)
    assert shown(enhance(source).output).mean() > 3 * shown(source).mean() > 0
    picture = next(read_pictures(source))
    assert picture.planes[0].shape == (24, 40)
    assert (picture.alpha is not None) == (mode == "LA")


def test_what_cannot_be_done_is_refused_by_name(tmp_path):
    pages = [Image.new("RGB", (4, 4))] * 2
    pages[0].save(tmp_path / "pages.tif", append_images=pages[1:], save_all=True)
    Image.new("1", (8193, 1)).save(tmp_path / "wide.png")
    (tmp_path / "camera.dng").touch()
    (tmp_path / "cut.png").write_bytes(save(tmp_path / "whole.png").read_bytes()[:-60])
    causes = {"pages.tif": "several", "wide.png": "8192", "camera.dng": "convert"}
    for name, cause in (causes | {"cut.png": "truncated"}).items():
        with pytest.raises(InputError, match=cause):
            enhance(tmp_path / name, tmp_path / "out.png")
    Image.new("RGBA", (4, 4)).save(tmp_path / "clear.png")
    with pytest.raises(OutputError, match="transparency"):
        enhance(tmp_path / "clear.png", tmp_path / "out.jpg")
    assert not list(tmp_path.glob("*out*"))


@pytest.mark.parametrize("declaration", [None, "MaxSampleValue", "sBIT"])
def test_10_bit_data_in_a_16_bit_photograph_is_brightened(tmp_path, declaration):
    samples = (filmed([scene(mean=0.1)])[0][..., 1] * np.uint16(4)) | 1
    source = tmp_path / ("a.png" if declaration == "sBIT" else "a.tif")
    if declaration == "sBIT":
        chunks = PngImagePlugin.PngInfo()
        chunks.add(b"sBIT", b"\x0a")
        Image.fromarray(samples).save(source, pnginfo=chunks)
    else:
        tifffile.imwrite(source, samples, extratags=[(281, "H", 1, 1023)] if declaration else [])
    assert read_still(source).declared_bits == (10 if declaration else None)
    result = enhance(source)
    assert any("only the low 10 bits" in notice for notice in result.notices)
    assert 0.25 < interleave(read_still(result.output).frame).mean() / 65535 < 0.65
    assert read_still(result.output).declared_bits is None


def test_upright_moves_the_chroma_siting_with_the_pixels():
    frame = Frame(Picture((np.zeros((2, 2), np.uint8),), Colour(siting=(0.0, 0.5))))
    expected = {2: (1, 0.5), 4: (0, 0.5), 6: (0.5, 0), 8: (0.5, 1)}
    for orientation, siting in expected.items():
        assert upright(frame, ORIENTATION_MATRICES[orientation]).picture.colour.siting == siting
