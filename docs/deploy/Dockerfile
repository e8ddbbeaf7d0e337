# From the top of the repository: docker build -f docs/deploy/Dockerfile -t weir .
FROM golang:1.27-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY config config
COPY dispatcher dispatcher
COPY jobs jobs
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/weir ./cmd/weir

# Alpine has the root certificates, and a shell for command jobs.
FROM alpine:3.22
RUN adduser -D -u 10001 -h /var/lib/weir weir
COPY --from=build /out/weir /usr/local/bin/weir
COPY docs/deploy/weir.yaml /etc/weir/weir.yaml
USER 10001:10001
WORKDIR /etc/weir
VOLUME /var/lib/weir
EXPOSE 7700
ENTRYPOINT ["weir"]
CMD ["serve", "--log-format", "json"]
