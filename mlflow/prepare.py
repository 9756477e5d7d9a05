"""Create what a new deployment lacks: the bucket, and the MLflow user that pipelines log in as."""

import os
from http import HTTPStatus
from urllib.parse import urlsplit

import boto3
import requests
from botocore.exceptions import ClientError


def create_bucket() -> None:
    s3, bucket = boto3.client("s3"), urlsplit(os.environ["MLFLOW_ARTIFACTS_DESTINATION"]).netloc
    try:
        s3.head_bucket(Bucket=bucket)
    except ClientError as error:
        if error.response["ResponseMetadata"]["HTTPStatusCode"] != HTTPStatus.NOT_FOUND:
            raise
        s3.create_bucket(Bucket=bucket)


def create_user() -> None:
    """No administrator: it manages what it creates, and sees nothing else."""
    users = f"{os.environ['MLFLOW_TRACKING_URI']}/api/2.0/mlflow/users"
    admin = ("admin", os.environ["MLFLOW_AUTH_ADMIN_PASSWORD"])
    user = {"username": os.environ["MLFLOW_TRACKING_USERNAME"]}
    answer = requests.get(f"{users}/get", params=user, auth=admin, timeout=60)
    if answer.status_code == HTTPStatus.NOT_FOUND:
        user["password"] = os.environ["MLFLOW_TRACKING_PASSWORD"]
        answer = requests.post(f"{users}/create", json=user, auth=admin, timeout=60)
    answer.raise_for_status()


if __name__ == "__main__":
    create_bucket()
    create_user()
