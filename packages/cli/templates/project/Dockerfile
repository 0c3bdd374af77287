FROM node:24-slim AS build
WORKDIR /operator
COPY package.json package-lock.json ./
COPY vendor vendor
RUN npm ci
COPY . .
RUN node build.js

FROM node:24-slim
COPY --from=build /operator/dist /operator
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
# A small young generation saves memory. One that is smaller still costs CPU.
ENTRYPOINT ["node", "--enable-source-maps", "--max-semi-space-size=4", "/operator/main.mjs"]
