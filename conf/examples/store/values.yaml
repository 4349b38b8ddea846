replicas: 2
podAnnotations: {}
