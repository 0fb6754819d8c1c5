"""An ordinary file, as people really save it, gives the same result as a clean one."""

import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageSequence, IptcImagePlugin, PngImagePlugin
from support import difference, no_face, opened, portrait, psnr, saved

from limner.pipelines import PhotoError
from limner.pipelines.reader import read_photo
from limner.pipelines.writer import encode_enlargement

TURNS = Image.Transpose
STORED_AS = {
    2: TURNS.FLIP_LEFT_RIGHT,
    3: TURNS.ROTATE_180,
    4: TURNS.FLIP_TOP_BOTTOM,
    5: TURNS.TRANSPOSE,
    6: TURNS.ROTATE_90,
    7: TURNS.TRANSVERSE,
    8: TURNS.ROTATE_270,
}


def enlarged(processor, data):
    results = processor({"bytes": [data]})
    assert results["error"].to_pylist() == [None]
    return opened(results["upscaled"][0].as_py())


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_every_orientation_is_read_upright(orientation, kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    photo = read_photo(saved(portrait().transpose(STORED_AS[orientation]), kind, exif=exif))
    assert np.array_equal(photo.pixels, portrait())


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled_not_clipped(kind):
    grey = np.asarray(portrait().convert("L"))
    photo = read_photo(saved(Image.fromarray(grey.astype(np.uint16) * 257), kind))
    assert np.array_equal(photo.pixels[..., 0], grey)
    assert photo.notes == ["reduced to 8 bits"]


@pytest.mark.parametrize(
    "kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "BMP", "GIF", "JPEG2000", "PPM", "HEIF"]
)
def test_the_format_is_kept_where_it_can_be(processor, kind):
    large = enlarged(processor, saved(portrait(), kind))
    assert large.format == ("JPEG" if kind == "HEIF" else kind)
    assert large.size == (688, 800)
    assert psnr(large.convert("RGB").resize(portrait().size), portrait()) > 25


def test_cmyk_keeps_its_colours():
    assert psnr(read_photo(saved(portrait().convert("CMYK"), "JPEG", quality=98)).pixels, portrait()) > 35


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_captions_dates_and_profile_are_kept_and_the_rotation_is_not(processor, kind):
    tag, exif = ExifTags.Base, Image.Exif()
    exif.update({tag.ImageDescription: "Grace © 北京".encode(), tag.Orientation: 6})
    date = {tag.DateTimeOriginal: "1984:01:20 10:00:00"}
    exif.update(date if kind == "TIFF" else {ExifTags.IFD.Exif: date})
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    large = enlarged(processor, saved(portrait(), kind, exif=exif, icc_profile=profile))
    assert large.size == (800, 688)
    assert large.info["icc_profile"] == profile
    kept = large.getexif()
    assert kept[tag.ImageDescription].encode("latin-1").decode() == "Grace © 北京"
    assert {**kept, **kept.get_ifd(ExifTags.IFD.Exif)}[tag.DateTimeOriginal] == "1984:01:20 10:00:00"
    assert kept.get(tag.Orientation, 1) == 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_xmp_is_kept_without_its_rotation(kind):
    xmp, text = '<x:xmpmeta dc:title="Grâce" tiff:Orientation="6"/>', PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp)
    photo = read_photo(saved(portrait(), kind, xmp=xmp.encode(), pnginfo=text, tiffinfo={700: xmp.encode()}))
    assert opened(encode_enlargement([portrait()], photo)).info["xmp"].decode() == xmp.replace("6", "1")


@pytest.mark.parametrize("kind", ["jpeg", "png", "tiff", "webp"])
def test_captions_in_iptc_and_in_png_text_reach_every_format(kind):
    records = {120: "Grâce".encode("cp1252"), 116: "© Navy".encode(), 25: b"admiral"}
    iptc = b"".join(struct.pack(">BBBH", 28, 2, tag, len(text)) + text for tag, text in records.items())
    segment = b"Photoshop 3.0\08BIM\4\4\0\0" + struct.pack(">I", len(iptc)) + iptc
    text = PngImagePlugin.PngInfo()
    text.add_text("Description", "Grâce")
    text.add_text("Copyright", "© Navy")
    for data in (
        saved(portrait(), "JPEG", extra=b"\xff\xed" + struct.pack(">H", len(segment) + 2) + segment),
        saved(portrait(), "TIFF", tiffinfo={ExifTags.Base.IPTCNAA: iptc}),
        saved(portrait(), pnginfo=text),
    ):
        large = opened(encode_enlargement([portrait()], read_photo(data), kind))
        tags = ExifTags.Base.ImageDescription, ExifTags.Base.Copyright
        assert [large.getexif()[tag].encode("latin-1").decode() for tag in tags] == ["Grâce", "© Navy"]
        if kind in ("jpeg", "tiff") and opened(data).format != "PNG":
            assert IptcImagePlugin.getiptcinfo(large)[2, 25] == b"admiral"


def test_a_wide_colour_space_given_by_number_becomes_a_profile():
    numbers = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6}
    photo = read_photo(saved(Image.new("RGB", (64, 64), (200, 100, 50)), "HEIF", quality=95, **numbers))
    profile, srgb = io.BytesIO(photo.metadata.icc_profile), ImageCms.createProfile("sRGB")
    shown = ImageCms.profileToProfile(Image.fromarray(photo.pixels), profile, srgb)
    assert difference(shown, [215, 93, 31]).max() <= 4  # By the published matrix from Display P3.


def test_each_page_of_a_tiff_is_enlarged_and_sketched_but_not_its_preview(processor):
    pages = [no_face(), portrait().resize((60, 70)), portrait().convert("L")]
    pages[1].encoderinfo = {"tiffinfo": {ExifTags.Base.NewSubfileType: 1}}
    data = saved(pages[0], "TIFF", save_all=True, append_images=pages[1:])
    large = enlarged(processor, data)
    assert [(page.mode, page.size) for page in ImageSequence.Iterator(large)] == [
        ("RGB", (560, 1000)),
        ("L", (688, 800)),
    ]
    assert [face.page for face in processor.process(data).faces] == [1]


def test_what_is_reduced_is_noted():
    frames = saved(portrait(), "GIF", save_all=True, append_images=[portrait().rotate(9)])
    assert read_photo(frames).notes == ["only one of 2 frames was used"]
    deep = b"P6 1 1 65535 " + bytes(6), saved(Image.new("I;16", (1, 1)))
    assert [read_photo(data).notes for data in deep] == [["reduced to 8 bits"]] * 2


def test_a_mistyped_tag_does_not_cost_a_turned_photo():
    entries = struct.pack("<HHII", 274, 3, 1, 6) + struct.pack("<HHI4s", 282, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    assert read_photo(saved(portrait(), "JPEG", exif=exif, dpi=(72, 72))).pixels.shape == (172, 200, 3)


@pytest.mark.parametrize(
    ("bits", "black_is_zero", "data", "level"),
    [(12, 1, b"\xff" * 6, 255), (16, 0, bytes(8), 255), (32, 1, struct.pack("<I", 3 * 2**30) * 4, 191)],
)
def test_a_scanners_deep_grey_keeps_its_tones(bits, black_is_zero, data, level):
    tags = {256: 2, 257: 2, 258: bits, 259: 1, 262: black_is_zero, 273: 8, 277: 1, 278: 2, 279: len(data)}
    directory = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    tiff = b"II*\0" + struct.pack("<I", 8 + len(data)) + data + struct.pack("<H", 9) + directory + bytes(4)
    assert (read_photo(tiff).pixels == level).all()


def test_a_hidden_colour_does_not_fringe_the_edge(processor):
    shape = Image.new("RGBA", (40, 40), (0, 255, 0, 0))
    shape.paste("white", (10, 10, 30, 30))
    large = processor.process(shape).upscaled
    assert np.asarray(Image.alpha_composite(Image.new("RGBA", large.size, "white"), large)).min() > 245


def test_metadata_that_cannot_be_written_does_not_cost_the_photo():
    photo = read_photo(saved(portrait(), "HEIF", xmp=b"<x>" + b" " * 70_000 + b"</x>"))
    assert opened(encode_enlargement([portrait()], photo)).format == "JPEG"
    assert photo.notes == ["captions and dates were left out: JPEG could not hold them"]


def test_transparency_is_kept_and_is_white_behind_a_sketch(processor):
    cut_out, on_white = portrait().convert("RGBA"), portrait()
    cut_out.paste((0, 0, 0, 0), (0, 0, 40, 200))
    on_white.paste("white", (0, 0, 40, 200))
    result = processor.process(saved(cut_out))
    alpha = np.asarray(result.upscaled.getchannel("A"))
    assert (alpha[:, :150] == 0).all()
    assert (alpha[:, 170:] == 255).all()
    assert difference(result.sketches[0], processor.process(on_white).sketches[0]).max() == 0


def test_grey_stays_grey_however_it_was_saved(processor):
    grey = portrait().convert("L")
    one, three = (processor.process(image).upscaled for image in (grey, grey.convert("RGB")))
    assert (one.mode, three.mode) == ("L", "RGB")
    assert np.array_equal(one.convert("RGB"), three)


@given(st.sampled_from(["1", "L", "LA", "P", "RGB", "RGBA"]), st.integers(1, 70), st.integers(1, 70))
def test_any_mode_and_size_is_enlarged_four_times(processor, mode, width, height):
    image = portrait().resize((width, height)).convert(mode)
    assert enlarged(processor, saved(image)).size == (4 * width, 4 * height)


@given(st.sampled_from(["JPEG", "PNG", "TIFF", "WEBP", "GIF"]), st.floats(0, 0.9))
def test_a_cut_off_file_is_refused_not_half_drawn(kind, share):
    data = saved(portrait(), kind)
    with pytest.raises(PhotoError):
        read_photo(data[: int(len(data) * share)])


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    data = bytearray(saved(Image.new("L", (1, 1))))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(PhotoError, match="over the limit of 250 megapixels"):
        read_photo(bytes(data))


def test_a_photo_too_large_to_enlarge_is_still_sketched(processor):
    wide = Image.new("RGB", (4100, 200), "grey")
    wide.paste(portrait())
    result = processor.process(saved(wide, "WEBP"))
    assert result.upscaled is None
    assert "WEBP's limit of 16383" in result.not_upscaled
    assert len(result.sketches) == 1
