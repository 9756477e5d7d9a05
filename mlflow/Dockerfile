# From the top of the checkout: docker build -f mlflow/Dockerfile -t trapline-mlflow:0.1.0 .
FROM python:3.11-slim-bookworm AS locked
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/venv UV_PYTHON_DOWNLOADS=never
WORKDIR /src
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --only-group mlflow-server

FROM python:3.11-slim-bookworm AS server
RUN useradd --uid 10001 --no-create-home --home-dir /tmp mlflow
COPY --from=locked /opt/venv /opt/venv
COPY mlflow/auth.ini mlflow/prepare.py mlflow/serve.sh /opt/mlflow/
ENV PATH=/opt/venv/bin:$PATH
WORKDIR /tmp
USER 10001
EXPOSE 5000
CMD ["/opt/mlflow/serve.sh", "--host", "0.0.0.0", "--port", "5000", "--workers", "2"]
