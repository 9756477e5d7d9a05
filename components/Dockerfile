# From the top of the checkout: docker build -f components/Dockerfile --target cpu -t trapline:0.1.0 .
# The target cuda is for NVIDIA GPUs. Its libraries come with PyTorch's wheels, so the node needs only a driver.
FROM python:3.11-slim-bookworm AS locked
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/venv UV_PYTHON_DOWNLOADS=never
WORKDIR /src
COPY pyproject.toml uv.lock ./
RUN uv export --quiet --frozen --no-default-groups --no-emit-project --no-hashes --output-file locked.txt \
    && grep -oE '^(torch|torchvision|triton|nvidia-[a-z0-9-]+|cuda-[a-z]+)==' locked.txt \
    | sed 's/^/--no-install-package=/; s/==$//' \
    | xargs uv sync --frozen --no-default-groups --no-install-project

FROM locked AS wheel
COPY LICENSE README.md ./
COPY src src
RUN uv build --wheel --out-dir /src/dist

FROM locked AS cpu-packages
RUN grep -E '^torch(vision)?==' locked.txt > torch.txt \
    && uv pip install --python /opt/venv --no-deps --torch-backend cpu --requirement torch.txt
COPY --from=wheel /src/dist /src/dist
RUN uv pip install --python /opt/venv --no-deps dist/*.whl

FROM locked AS cuda-packages
RUN uv sync --frozen --no-default-groups --no-install-project
COPY --from=wheel /src/dist /src/dist
RUN uv pip install --python /opt/venv --no-deps dist/*.whl

FROM python:3.11-slim-bookworm AS runtime
# Debian drops a version from its mirrors at each security update, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --home-dir /tmp trapline
ENV PATH=/opt/venv/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
WORKDIR /tmp
USER 10001
CMD ["trapline", "--help"]

FROM runtime AS cuda
COPY --from=cuda-packages /opt/venv /opt/venv
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime AS cpu
COPY --from=cpu-packages /opt/venv /opt/venv
