self-hosted-runner:
  labels: [ubuntu-24.04-riscv] # RISE's native runners
