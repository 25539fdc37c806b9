FROM node:24-slim AS build
WORKDIR /source
COPY . .
RUN npm ci --ignore-scripts --no-audit --no-fund
RUN npm install --global --prefix /opt/gatehouse --no-audit --no-fund "./$(npm pack --silent)"

FROM node:24-slim
COPY --from=build /opt/gatehouse /usr/local
# By number, so that the kubelet can tell that it is not root.
USER 1000:1000
ENTRYPOINT ["gatehouse"]
