# One image for the API, the workers and beat. Build it from the repository's root.
FROM python:3.11.14-slim-bookworm

# For a site without GPUs, --build-arg TORCH_INDEX=https://download.pytorch.org/whl/cpu saves several gigabytes.
ARG TORCH_INDEX=
COPY constraints.txt /src/
RUN pip install --no-cache-dir --constraint /src/constraints.txt ${TORCH_INDEX:+--index-url $TORCH_INDEX} torch
COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src && rm -r /src

RUN useradd --uid 10001 --create-home radkin \
    && install -d -o radkin -m 700 /var/lib/radkin /var/cache/radkin
USER 10001
ENV ORT_DISABLE_TELEMETRY=1 RADKIN_HOME=/var/lib/radkin XDG_CACHE_HOME=/var/cache/radkin
ENTRYPOINT ["radkin"]
CMD ["serve"]
