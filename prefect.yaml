# The deployments of `virem serve`, for a Prefect work pool. Install virem on the workers, then:
#   VIREM_CONFIG=/absolute/path/fleet.toml VIREM_POOL=my-pool prefect deploy --all
name: virem

# There is no code to fetch. Prefect imports from the working directory first, so runs start in
# one that contains no `flows` package.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: /

definitions:
  fleet: &fleet
    name: pool
    parameters:
      config_file: "{{ $VIREM_CONFIG }}"
    work_pool:
      name: "{{ $VIREM_POOL }}"
      job_variables:
        env:
          DO_NOT_TRACK: "1"

deployments:
  - <<: *fleet
    entrypoint: flows.fleet.deployments.scan
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
  - <<: *fleet
    entrypoint: flows.fleet.deployments.retrain
    schedules:
      - cron: "0 4 * * 0"
        timezone: UTC
  - <<: *fleet
    entrypoint: flows.fleet.deployments.analysis
