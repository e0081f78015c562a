"""A picture that issfd makes beside its outputs: a preview sheet, a still or a plot."""

import io
import tempfile
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from issfd_cli.atomic import atomic_path
from issfd_cli.errors import OutputError
from issfd_cli.pipeline.plan import is_taken, real_path
from issfd_cli.video.checksum.image import PLACEHOLDER, embed_record
from issfd_cli.video.checksum.record import Record
from issfd_cli.video.failures import writing
from issfd_cli.video.stills.still import Tag, exif_bytes, format_of


class PictureFile:
    """Make it before the work begins: it raises if the name may not, or cannot, be written."""

    def __init__(self, name: Path, inputs: Iterable[Path | int], overwrite: bool) -> None:
        if is_taken(name, inputs) and not overwrite:
            raise OutputError(f"{name} exists; --overwrite replaces it")
        self.name, self.format = name, format_of(name)
        self._path, self._overwrite = real_path(name), overwrite
        nearest = next(folder for folder in self._path.parents if folder.exists())
        with writing(name), tempfile.TemporaryFile(dir=nearest):
            pass

    def write(self, data: bytes) -> None:
        """`data` gets a checksum record if its Software tag ends with PLACEHOLDER."""
        with writing(self.name):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(self._path, self._overwrite) as temporary:
                temporary.write_bytes(embed_record(data, Record()))

    def save(self, image: Image.Image, stamp: str) -> None:
        file = io.BytesIO()
        with writing(self.name):
            image.save(file, self.format, exif=exif_bytes({Tag.Software: stamp + PLACEHOLDER}))
        self.write(file.getvalue())
