"""`FrameSplitter` returns every frame of a track unchanged, and nothing else."""

import io
import random

import av
import numpy as np
import pytest

from issfd_cli.video.write.audio_frames import FRAME_FORMATS, FrameSplitter


def encode_noise(encoder, sample_rate, bit_rate):
    samples = np.random.default_rng(0).integers(-9000, 9000, (1, 2 * 9216), np.int16)
    frame = av.AudioFrame.from_ndarray(samples, "s16", "stereo")
    frame.sample_rate, frame.pts = sample_rate, 0
    with av.open(io.BytesIO(), "w", format="nut") as output:
        stream = output.add_stream(encoder, sample_rate)
        stream.codec_context.bit_rate = 1000 * bit_rate
        packets = [*stream.encode(frame), *stream.encode(None)]
        return stream.codec_context.codec.canonical_name, [bytes(p) for p in packets if p.size]


def make_id3_tag(payload):
    return b"ID3\4\0\0\0\0" + bytes(divmod(len(payload), 128)) + payload


@pytest.mark.parametrize(
    ("encoder", "sample_rates", "bit_rates"),
    [
        ("libmp3lame", (32000, 44100, 48000), (32, 40, 56, 112, 224, 320)),
        ("libmp3lame", (8000, 11025, 22050, 24000), (8, 24, 64, 144)),
        ("mp2", (32000, 44100, 48000), (64, 96, 192, 384)),
        ("mp2", (16000, 22050), (32, 160)),
        ("ac3", (32000, 44100, 48000), (64, 80, 256, 448, 576, 640)),
        ("eac3", (44100, 48000), (96, 1024)),
        ("flac", (8000, 96000), (0,)),
    ],
)
def test_frames_are_kept_and_tags_are_omitted(encoder, sample_rates, bit_rates):
    for sample_rate in sample_rates:
        for bit_rate in bit_rates:
            codec, frames = encode_noise(encoder, sample_rate, bit_rate)
            splitter = FrameSplitter(codec)
            for frame in frames:
                for packet in (frame, frame + b"TAG title", frame + make_id3_tag(frame[:99])):
                    assert list(splitter.split_packet(packet)) == [frame]


def test_a_tag_that_spans_packets_and_contains_sync_words_is_omitted():
    codec, (first, second, *_) = encode_noise("libmp3lame", 44100, 128)
    data = make_id3_tag(b"cover" + first + b"art") + second
    splitter, boundary = FrameSplitter(codec), data.index(first)
    packets = data[:boundary], data[boundary : boundary + len(first)], data[boundary + len(first) :]
    assert [list(splitter.split_packet(packet)) for packet in packets] == [[], [], [second]]


def test_a_flac_frame_that_contains_a_tag_signature_is_complete():
    _, (frame, *_) = encode_noise("flac", 48000, 0)
    frame = frame[:50] + b"TAG" + frame[53:]
    assert list(FrameSplitter("flac").split_packet(frame)) == [frame]


def test_a_dts_extension_substream_and_its_alignment_are_kept():
    # After the sync word: 14 bits, and a frame size of 14. Sizes are stored minus 1.
    core = (b"\x7f\xfe\x80\x01" + (1005 << 4).to_bytes(4)).ljust(1006, b"\1")
    # After the sync word: 11 bits, a header size of 8 bits, and a frame size of 16.
    extension = (b"dX %" + (15 << 21 | 39 << 5).to_bytes(5)).ljust(40, b"\1")
    packet = core + bytes(2) + extension
    assert b"".join(FrameSplitter("dts").split_packet(packet + b"TAG title")) == packet


@pytest.mark.parametrize("codec", FRAME_FORMATS)
def test_damaged_packets_raise_nothing_and_never_grow(codec):
    generator, splitter = random.Random(0), FrameSplitter(codec)
    for _ in range(500):
        sync_word = generator.choice([b"\xff\xfb", b"\xff\xf9", b"\x0b\x77", b"dX %"])
        packet = sync_word + generator.randbytes(generator.choice([0, 1, 5, 2000]))
        assert len(b"".join(splitter.split_packet(packet))) <= len(packet)
