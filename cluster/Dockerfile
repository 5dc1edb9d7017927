# One image for heads and workers. From the repository's root:
#   docker build --file cluster/Dockerfile --tag REGISTRY/raytab:0.1.0 .
# PyPI's torch brings its own CUDA libraries, so a GPU host needs only the driver and the NVIDIA container toolkit.
FROM python:3.11-slim

# `ray up` copies files with rsync and reaches workers by SSH. KubeRay's probes call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*

# Such as [llm,tabpfn]
ARG EXTRAS=""
COPY . /tmp/source
# The last three are for the head's autoscaler on AWS and GCP.
RUN pip install --no-cache-dir --constraint /tmp/source/constraints.txt "/tmp/source${EXTRAS}" \
        boto3 cryptography google-api-python-client \
    && rm -rf /tmp/source

RUN useradd --create-home --uid 1000 --shell /bin/bash ray
USER 1000
WORKDIR /home/ray
# `ray up` mounts the token here, and Docker would make the folder root's.
RUN mkdir .ray
# GKE mounts the NVIDIA driver under /usr/local/nvidia, and leaves it to the image to look there.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PATH=$PATH:/usr/local/nvidia/bin
# Unless the URL is empty, a head tells usage-stats.ray.io that statistics are off.
ENV HOME=/home/ray \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=""
CMD ["raytab", "--help"]
