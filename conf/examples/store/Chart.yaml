apiVersion: v2
name: store
description: A chart that knows nothing of Byway, for docs/guides/helm-chart.md
version: 1.0.0
