# docker build -t recon:0.1.0 .
ARG DEBIAN=12

FROM debian:${DEBIAN} AS build
WORKDIR /src
# The compiler, the libraries and NATS are a layer that a change to the sources leaves alone.
COPY scripts/lib scripts/lib
COPY scripts/fetch-nats scripts/
RUN bash -ec 'source scripts/lib/project.sh; \
      install_packages "${product_packages[@]}" "${packaging_packages[@]}"; \
      scripts/fetch-nats'
COPY . .
RUN scripts/build && packaging/gather-root build /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/bin
USER 65532:65532
WORKDIR /var/lib/recon
EXPOSE 8640
ENTRYPOINT ["/usr/bin/recon"]
CMD ["serve", "-c", "/etc/recon/recon.yaml", "--data", "/var/lib/recon", "--http", "0.0.0.0:8640"]
