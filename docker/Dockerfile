# GPU training. From the repository's root:
#   docker build -f docker/Dockerfile -t mmwxsod .
#   docker run --gpus all --ipc host -v "$PWD/data:/workspace/data" -v "$PWD/work_dirs:/workspace/work_dirs" mmwxsod train wfanet
# PyPI's torch brings its own CUDA libraries, so the host needs only NVIDIA's driver and container toolkit.
FROM python:3.12-slim-bookworm

# OpenCV needs libGL and GLib; torch.compile needs a C compiler.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ libgl1 libglib2.0-0 \
    && rm -rf /var/lib/apt/lists/*

RUN pip install --no-cache-dir torch==2.11.0 torchvision==0.26.0
COPY . /opt/mmwxsod
RUN pip install --no-cache-dir /opt/mmwxsod

ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /workspace
ENTRYPOINT ["mmwxsod"]
CMD ["--help"]
