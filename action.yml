name: wheelgraph
description: Build Linux wheels from a cibuildwheel configuration, at host speed for any architecture
branding:
  icon: package
  color: blue

# These are the inputs of pypa/cibuildwheel, so that only the `uses` line has to change.
inputs:
  package:
    description: The project's folder or its sdist
  package-dir:
    description: The same, if `package` is not given
    default: .
  output-dir:
    description: Where the wheels go
    default: wheelhouse
  config-file:
    description: The file that holds [tool.cibuildwheel], if it is not one of the usual three
  only:
    description: One build, such as cp313-manylinux_aarch64
  extras:
    description: cibuildwheel's extras, of which wheelgraph needs none
  python-path:
    description: A Python of 3.11 or later to run wheelgraph with, in place of one from actions/setup-python

runs:
  using: composite
  steps:
    - id: python
      if: ${{ inputs.python-path == '' && (runner.arch == 'X64' || runner.arch == 'ARM64') }}
      uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
      with:
        python-version: "3.13"
        update-environment: false

    - name: Install wheelgraph
      id: install
      shell: bash
      env:
        PYTHON: ${{ inputs.python-path || steps.python.outputs.python-path || 'python3' }}
        WHEELGRAPH_CACHE: ${{ runner.temp }}/wheelgraph
        BUILD: ${{ inputs.package || inputs.package-dir }} ${{ inputs.only }}
      run: |
        if [ "$RUNNER_OS" != Linux ]; then
          echo "::error::wheelgraph builds on Linux only. Keep cibuildwheel for $RUNNER_OS."
          exit 1
        fi
        "$GITHUB_ACTION_PATH/bootstrap" true
        # The jobs of a matrix build different things, so each keeps a cache of its own.
        build=$({ echo "$BUILD"; env | grep -E '^CIBW_(ARCHS|BUILD=|SKIP)' | sort || true; } | sha256sum)
        echo "key=wheelgraph/$RUNNER_ARCH/${build:0:16}/" >> "$GITHUB_OUTPUT"

    - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        # Roots are left out: they are only links to what is unpacked.
        path: |
          ${{ runner.temp }}/wheelgraph/ccache
          ${{ runner.temp }}/wheelgraph/downloads
          ${{ runner.temp }}/wheelgraph/unpacked
          ${{ runner.temp }}/wheelgraph/store
        key: ${{ steps.install.outputs.key }}${{ github.run_id }}.${{ github.run_attempt }}
        restore-keys: ${{ steps.install.outputs.key }}

    - name: Build
      shell: bash
      env:
        PACKAGE: ${{ inputs.package || inputs.package-dir }}
        OUTPUT: ${{ inputs.output-dir }}
        CONFIG: ${{ inputs.config-file }}
        ONLY: ${{ inputs.only }}
        WHEELGRAPH_CACHE: ${{ runner.temp }}/wheelgraph
      run: |
        wheelgraph=$GITHUB_ACTION_PATH/.venv/bin/wheelgraph
        # A bare word that is no folder would be looked for on the index.
        [[ $PACKAGE = /* ]] || PACKAGE=./$PACKAGE
        "$wheelgraph" build --as-cibuildwheel --output="$OUTPUT" \
          ${CONFIG:+--config-file="$CONFIG"} ${ONLY:+--only="$ONLY"} "$PACKAGE" 2>&1 |
          sed --unbuffered 's/^warning: not built: /::warning::not built: /'
        "$wheelgraph" cache prune --older-than 7

    # After a failure too: the next try then starts from what was compiled.
    - if: ${{ always() && steps.install.outputs.key != '' }}
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: |
          ${{ runner.temp }}/wheelgraph/ccache
          ${{ runner.temp }}/wheelgraph/downloads
          ${{ runner.temp }}/wheelgraph/unpacked
          ${{ runner.temp }}/wheelgraph/store
        key: ${{ steps.install.outputs.key }}${{ github.run_id }}.${{ github.run_attempt }}
