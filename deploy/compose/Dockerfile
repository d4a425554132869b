# From the repository's root: docker build -t bloomery -f deploy/compose/Dockerfile .

FROM debian:bookworm-slim AS build
WORKDIR /src
COPY scripts/setup.sh scripts/
RUN ["bash", "-c", "source scripts/setup.sh && require release package"]
COPY . .
RUN scripts/package

FROM debian:bookworm-slim
COPY --from=build /src/build/bloomery_*.deb /tmp/
# A fixed user id keeps volumes usable from one build to the next. curl is for health checks.
RUN useradd --system --uid 760 --user-group --home-dir /var/lib/bloomery --shell /usr/sbin/nologin bloomery \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /tmp/bloomery_*.deb curl etcd-server \
 && rm -rf /tmp/bloomery_*.deb /var/lib/apt/lists/*
USER 760:760
WORKDIR /var/lib/bloomery
EXPOSE 7600
ENTRYPOINT ["bloomery"]
CMD ["serve", "--listen", "0.0.0.0:7600"]
