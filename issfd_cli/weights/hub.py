"""Files from the Hugging Face Hub: from its cache if they are there, else downloaded."""

from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors
from huggingface_hub.utils.tqdm import tqdm

from issfd_cli.errors import WeightsError
from issfd_cli.settings import OnDownload


def cached(repo: str, revision: str | None, file: str) -> Path | None:
    """Never touches the network."""
    try:
        found = huggingface_hub.try_to_load_from_cache(repo, file, revision=revision)
    except errors.HFValidationError as error:
        raise WeightsError(f"{repo!r} is not a valid Hub repository name") from error
    return Path(found) if isinstance(found, str) else None


def download(repo: str, revision: str | None, file: str, on_download: OnDownload | None) -> Path:
    """The library does the waiting and the retries, as its HF_HUB_* variables tell it."""

    class Reporter(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if on_download and self.total:
                on_download(repo, int(self.n), int(self.total))

    try:
        path = huggingface_hub.hf_hub_download(repo, file, revision=revision, tqdm_class=Reporter)
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
        raise WeightsError(
            f"the Hub has no {repo}@{revision or 'main'} that you may read"
        ) from error
    except errors.RemoteEntryNotFoundError as error:
        raise WeightsError(f"{repo} on the Hub has no {file}") from error
    except Exception as error:  # The Hub's HTTP client and its errors change between releases.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise WeightsError(
            f"cannot download {repo} from the Hugging Face Hub ({cause}); "
            "--model fast needs no download"
        ) from error
    return Path(path)
