# docker build -f Containerfile -t registry.example/byway:0.1.0 .
# The executable embeds the Node that builds it, so the build stage runs on the target's architecture.
ARG NODE_IMAGE=docker.io/library/node:24-bookworm
ARG DEBIAN_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY build build
COPY src src
RUN npm run build

# `npm run image` puts the checkout's dist/ in this stage's place.
FROM scratch AS executable
COPY --from=build /src/dist/byway /byway

FROM ${DEBIAN_IMAGE} AS base
# Kubernetes grants no ambient capabilities, so a process that isn't root loses its container's at the
# first exec. A gateway starts through this copy of setpriv, which keeps those two and passes them on.
RUN apt-get update \
  && apt-get install -y --no-install-recommends bird2 iptables keepalived libcap2-bin libstdc++6 nftables util-linux \
  && rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin \
  && find / -xdev -type f -perm /6000 -exec chmod a-s {} + \
  && cp /usr/bin/setpriv /usr/local/bin/setpriv-net \
  && setcap cap_net_admin,cap_net_raw=ep /usr/local/bin/setpriv-net \
  && ln -s byway /usr/local/bin/kubectl-byway

FROM base
LABEL org.opencontainers.image.title=Byway \
  org.opencontainers.image.description="Kubernetes Services on pods' secondary networks" \
  org.opencontainers.image.licenses=Apache-2.0
COPY --from=executable /byway /usr/local/bin/byway
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
USER 65532:65532
ENTRYPOINT ["byway"]
