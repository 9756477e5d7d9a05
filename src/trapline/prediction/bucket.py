"""Cards under a prefix on S3, reached with the usual AWS settings."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from trapline.data.decoding import UnreadableImageError
from trapline.data.listing import is_clutter
from trapline.errors import TraplineError
from trapline.hardware import cores
from trapline.prediction.sources import is_media


class Bucket:
    readers_per_stream = 4

    def __init__(self, url: str) -> None:
        self._url, self.name = url, url.rstrip("/").rpartition("/")[2]
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = prefix.rstrip("/") + "/" if prefix else ""
        self._objects: dict[str, tuple[str, datetime]] = {}
        config = Config(max_pool_connections=cores() * self.readers_per_stream, connect_timeout=10)
        try:
            self._client = boto3.client("s3", config=config)
            for page in self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix
            ):
                for each in page.get("Contents", []):
                    file = each["Key"].removeprefix(self._prefix)
                    if is_media(file) and not any(not name or is_clutter(name) for name in file.split("/")):
                        self._objects[file] = each["ETag"], each["LastModified"]
        except (BotoCoreError, ClientError) as error:
            raise self._unreachable(error) from error
        self.files = sorted(self._objects)

    def fingerprint(self, file: str) -> str:
        return self._objects[file][0]

    @contextmanager
    def local(self, file: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="trapline-") as folder:
            path = Path(folder) / "object"
            try:
                answer = self._client.get_object(
                    Bucket=self._bucket, Key=self._prefix + file, IfMatch=self.fingerprint(file)
                )
                with path.open("wb") as stream:
                    shutil.copyfileobj(answer["Body"], stream, 1 << 20)
            except ClientError as error:
                raise UnreadableImageError(f"S3 refused it ({error.response['Error']['Code']})") from error
            except BotoCoreError as error:
                raise self._unreachable(error) from error
            except OSError as error:
                raise TraplineError(f"{folder}: {error.strerror}. Free some space and run it again.") from error
            yield path

    def modified(self, file: str) -> datetime:
        return self._objects[file][1].astimezone().replace(tzinfo=None)

    def _unreachable(self, error: Exception) -> TraplineError:
        return TraplineError(
            f"{self._url} can't be read: {error}. Check the address, your AWS credentials and AWS_ENDPOINT_URL."
        )
