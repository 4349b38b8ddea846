# A tag such as v0.1.0 publishes that version: see docs/releasing.md. Started by hand, it only builds.
name: Release

on:
  push:
    tags: ['v[0-9]*']
  workflow_dispatch:

permissions:
  contents: read

concurrency: release-${{ github.ref }}

defaults:
  run:
    shell: bash

jobs:
  # The executable embeds the Node that builds it, so each architecture builds on its own kind of machine.
  build:
    strategy:
      matrix:
        include:
          - { architecture: amd64, runner: ubuntu-24.04 }
          - { architecture: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Build the image
        run: |
          docker build --file Containerfile --tag byway \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" .
      - name: Start the command line and the plugin
        run: |
          docker run --rm --network none byway version
          docker run --rm --network none --env CNI_COMMAND=VERSION byway | grep supportedVersions
      - name: Save the image and its executable
        run: |
          mkdir built
          docker save --output "built/image-$ARCHITECTURE.tar" byway
          docker cp "$(docker create byway):/usr/local/bin/byway" "built/byway-linux-$ARCHITECTURE"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: built-${{ matrix.architecture }}
          path: built
          if-no-files-found: error

  package:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    outputs:
      repository: ${{ steps.names.outputs.repository }}
      version: ${{ steps.names.outputs.version }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-node@820762786026740c76f36085b0efc47a31fe5020 # v7.0.0
        with:
          node-version: 24
          package-manager-cache: false
      - name: Name the image
        id: names
        run: |
          if [[ $GITHUB_REF_TYPE == tag ]]; then version=${GITHUB_REF_NAME#v}; else version=$(jq -r .version package.json); fi
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "repository=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"
      - name: Run the unit tests
        run: npm run test:quick
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: built-*
          merge-multiple: true
          path: dist/built
      - name: Write the chart, the manifests, the npm packages and the checksums
        run: npm run release -- "$IMAGE" dist/built
        env:
          IMAGE: ${{ steps.names.outputs.repository }}:${{ steps.names.outputs.version }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: release
          path: dist/release
          if-no-files-found: error

  # The only job that can write. It has no checkout, and runs none of the project's or npm's code.
  publish:
    if: github.event_name == 'push'
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    env:
      REPOSITORY: ${{ needs.package.outputs.repository }}
      VERSION: ${{ needs.package.outputs.version }}
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: built-*
          merge-multiple: true
          path: built
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: release
          path: release
      - name: Log in to the registry
        run: |
          buildah login --username "$GITHUB_ACTOR" --password-stdin "${REPOSITORY%%/*}" <<<"$TOKEN"
          helm registry login --username "$GITHUB_ACTOR" --password-stdin "${REPOSITORY%%/*}" <<<"$TOKEN"
        env:
          TOKEN: ${{ github.token }}
      - name: Push the image and the chart
        run: |
          buildah manifest create byway
          for archive in built/image-*.tar; do buildah manifest add byway "docker-archive:$archive"; done
          buildah manifest push --all --format v2s2 --digestfile digest byway "docker://$REPOSITORY:$VERSION"
          helm push "release/byway-$VERSION.tgz" "oci://$REPOSITORY/charts"
      - name: Create the release
        run: |
          cat >notes.md <<EOF
          Read the [changelog]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/v$VERSION/CHANGELOG.md) before you upgrade.

          - Image: \`$REPOSITORY:$VERSION@$(cat digest)\`
          - Chart: \`oci://$REPOSITORY/charts/byway\`
          EOF
          if [[ $VERSION == *-* ]]; then prerelease=true; else prerelease=false; fi
          gh release create "v$VERSION" release/* --verify-tag --title "Byway $VERSION" --notes-file notes.md --prerelease="$prerelease"
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
