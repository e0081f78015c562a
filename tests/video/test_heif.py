"""HEIC and AVIF photographs."""

import cv2
import numpy as np
import pillow_heif
import pytest
from clips import entries, records, statuses
from PIL import ExifTags, Image, ImageCms, ImageOps
from scenes import psnr, scene

from issfd_cli import InputError, enhance_video
from issfd_cli.video.pixels import interleave
from issfd_cli.video.stills.read import read_still

pytestmark = pytest.mark.usefixtures("standin")
IMAGE = scene(size=(64, 90))
Tag = ExifTags.Base


def save(path, image=IMAGE, **options):
    picture = Image.fromarray((image * 255).round().astype(np.uint8))
    if path.suffix == ".avif":
        picture.save(path, quality=95, max_threads=1, **options)
    else:
        pillow_heif.from_pillow(picture).save(path, quality=95, **options)
    return path


def save_deep(path, **options):
    if path.suffix == ".avif":
        codes = (IMAGE[..., ::-1] * 1023).round().astype(np.uint16)
        cv2.imwrite(str(path), codes, [cv2.IMWRITE_AVIF_DEPTH, 10, cv2.IMWRITE_AVIF_QUALITY, 95])
    else:
        codes = (IMAGE * 65535).round().astype(np.uint16)
        pillow_heif.from_bytes("RGB;16", (90, 64), codes.tobytes()).save(
            path, quality=95, **options
        )
    return path


@pytest.mark.parametrize("name", ["a.heic", "a.avif"])
@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
def test_it_is_shown_the_same_way_up_with_its_tags(tmp_path, name, orientation):
    exif = Image.Exif()
    exif.update({Tag.Orientation: orientation, Tag.Make: "Phone", ExifTags.IFD.GPSInfo: {1: "N"}})
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    source = save(tmp_path / name, exif=exif.tobytes(), icc_profile=profile, xmp=b"<mine/>")
    result = enhance_video(source)
    expected = Image.fromarray((IMAGE * 255).round().astype(np.uint8))
    expected.getexif()[Tag.Orientation] = orientation
    with Image.open(result.output) as image:
        assert (result.output.name, image.getexif()[Tag.Make]) == ("a.enhanced.jpg", "Phone")
        assert image.getexif().get_ifd(ExifTags.IFD.GPSInfo) == {1: "N"}
        assert (image.info["icc_profile"], image.info["xmp"]) == (profile, b"<mine/>")
        assert psnr(ImageOps.exif_transpose(image), ImageOps.exif_transpose(expected)) > 32


@pytest.mark.parametrize("name", ["a.heic", "a.avif"])
def test_ten_bits_become_sixteen(tmp_path, name):
    output = enhance_video(save_deep(tmp_path / name)).output
    assert output.name == "a.enhanced.png"
    assert psnr(interleave(read_still(output).frame), IMAGE * 65535, 65535) > 34


@pytest.mark.parametrize("name", ["a.heic", "a.avif"])
def test_transparency_is_kept(tmp_path, name):
    alpha = np.indices(IMAGE.shape[:2])[1] > 40
    output = enhance_video(save(tmp_path / name, np.dstack([IMAGE, alpha]))).output
    assert psnr(np.asarray(Image.open(output))[..., 3], alpha * 255) > 35


def test_hdr_is_known_and_tagged(tmp_path):
    source = save_deep(tmp_path / "a.heic", color_primaries=9, transfer_characteristics=18)
    assert read_still(source).frame.picture.colour.transfer == "hlg"
    output = enhance_video(source).output
    assert b"cICP\x09\x12\x00\x01" in output.read_bytes() and Image.open(output).verify() is None
    assert "colour space" in enhance_video(source, tmp_path / "b.jpg").notices[0]


def test_a_phones_folder(issfd, tmp_path):
    card = tmp_path / "card"
    card.mkdir()
    second = Image.new("RGB", (64, 64))
    save(card / "IMG_1.HEIC", append_images=[pillow_heif.from_pillow(second)[0]])
    second.save(card / "IMG_1.JPG")
    second.save(card / "jpeg.heic", "JPEG")
    save(card / "heic.jpg")
    words = "enhance", card, "-o", tmp_path / "out", "--json"
    assert "main one" in records(issfd(*words))["IMG_1.HEIC"]["notices"][0]
    assert entries(tmp_path / "out") == ["IMG_1.JPG", "IMG_1.heic.jpg", "heic.jpg", "jpeg.jpg"]
    assert set(statuses(issfd(*words)).values()) == {"skipped"}


@pytest.mark.parametrize("name", ["a.heic", "a.avif"])
@pytest.mark.parametrize("share", [0, 0.01, 0.1, 0.7])
def test_one_that_is_cut_short_is_refused_in_one_line(tmp_path, name, share):
    data = save(tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(data[: int(share * len(data))])
    with pytest.raises(InputError, match=rf"\A[^\n]*{name}[^\n]*\Z"):
        enhance_video(tmp_path / name)
    assert entries(tmp_path) == [name]
