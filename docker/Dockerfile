# Build from the top of the clone: docker build -f docker/Dockerfile -t esmm .
FROM python:3.11-slim-bookworm

# For example EXTRAS=cad,s3. The default model needs none; it is downloaded to the home folder when first used.
ARG EXTRAS=""
RUN --mount=type=bind,target=/src --mount=type=cache,target=/root/.cache/pip \
    pip install --constraint /src/constraints.txt "/src${EXTRAS:+[$EXTRAS]}"

RUN useradd --uid 1000 --create-home esmm
USER esmm
WORKDIR /home/esmm

EXPOSE 7700
ENTRYPOINT ["esmm"]
CMD ["--help"]
