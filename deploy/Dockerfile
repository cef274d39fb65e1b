# Build from the project's root: docker build -f deploy/Dockerfile -t faultwright .
FROM python:3.11.13-slim-bookworm AS build
RUN pip install --no-cache-dir uv==0.13.15
WORKDIR /source
COPY . .
ENV UV_PROJECT_ENVIRONMENT=/opt/faultwright UV_PYTHON_DOWNLOADS=never
RUN uv sync --locked --no-dev --no-editable --extra bmc

FROM python:3.11.13-slim-bookworm
RUN useradd --uid 10001 --home-dir /var/lib/faultwright --create-home --shell /usr/sbin/nologin faultwright
COPY --from=build /opt/faultwright /opt/faultwright
ENV PATH=/opt/faultwright/bin:$PATH \
    FAULTWRIGHT_HOME=/var/lib/faultwright \
    FAULTWRIGHT_LOCK_DIR=/var/lib/faultwright/rigs
USER 10001
WORKDIR /var/lib/faultwright
EXPOSE 8765
ENTRYPOINT ["faultwright"]
CMD ["serve", "--host", "0.0.0.0"]
