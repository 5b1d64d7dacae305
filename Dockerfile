# make images compiles the programs first. Nothing runs here, so other architectures need no emulation.
ARG BASE=gcr.io/distroless/static-debian13:nonroot
# The agent loads the host's libnvidia-ml.so, which needs a glibc that is no older than the compiler's.
ARG AGENT_BASE=gcr.io/distroless/base-nossl-debian13

FROM ${BASE} AS computeclass
COPY licenses/ /licenses/
COPY computeclass-controller computeclass-feed /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/computeclass-controller"]

FROM ${AGENT_BASE} AS computeclass-agent
COPY licenses/ /licenses/
COPY computeclass-agent nvidia-cdi-hook /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/computeclass-agent"]
