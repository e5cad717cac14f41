# packaging/README.md says how to run this image, and how far it has been tested.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X $(go list -m)/internal/cli.version=$VERSION" -o /image/tidings ./cmd/tidings \
    && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
    && mkdir /empty

FROM scratch
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /empty /data
COPY --from=build --chown=65532:65532 /empty /tmp
USER 65532:65532
ENV TIDINGS_DATA=/data TIDINGS_LISTEN=:7470
VOLUME /data
EXPOSE 7470
ENTRYPOINT ["/tidings"]
CMD ["serve"]
