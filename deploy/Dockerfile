# docker build -f deploy/Dockerfile -t quiver .
# docker run -p 7421:7420 -e QUIVER_DATABASE_URL -e QUIVER_VAULT_KEY --stop-timeout 30 quiver --region au
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY . .
RUN go build -trimpath -o /quiver ./cmd/quiver

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /quiver /usr/local/bin/quiver
RUN useradd --create-home quiver
USER quiver
EXPOSE 7420
ENTRYPOINT ["quiver", "serve", "--listen", "0.0.0.0:7420"]
CMD ["--region", "dev"]
