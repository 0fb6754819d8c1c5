# One image for the head, the workers and the schedule. From the repository's root:
#   docker build --file cluster/Dockerfile --tag limner:0.1.0 .
# torch's wheels bring CUDA's libraries, so the host needs only NVIDIA's driver and container toolkit.
FROM python:3.14-slim-trixie

# `ray up` needs rsync and ssh, and KubeRay's probes need wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*

# Which build of FAISS the pcf engine gets: cpu or gpu.
ARG FAISS=cpu
RUN --mount=type=bind,target=/source,rw \
    pip install --no-cache-dir "/source[${FAISS}]" ray==2.61.0 torch==2.16.0

RUN useradd --create-home --uid 1000 ray
USER 1000
WORKDIR /home/ray
ENV HOME=/home/ray NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility RAY_USAGE_STATS_ENABLED=0
CMD ["limner", "--help"]
