# Makes a Deployment of nova-scheduler run novasched. The container keeps its user and its mounts, and so Nova's configuration.
# Name the registry and the version that you have copied the image to.
spec:
  # Bridges that run at the same time must share a journal, so this runs one at a time.
  replicas: 1
  strategy: {$patch: replace, type: Recreate}
  template:
    spec:
      containers:
        - name: nova-scheduler
          image: registry.example.org/novasched:VERSION
          command: [/usr/bin/novasched, openstack, serve, --http, ":9465", --data, /var/lib/novasched/novasched-data]
          args: null
          startupProbe: null
          livenessProbe: {$patch: replace, httpGet: {path: /healthz, port: 9465}}
          readinessProbe: {$patch: replace, httpGet: {path: /readyz, port: 9465}}
          volumeMounts: [{name: novasched, mountPath: /var/lib/novasched}]
      volumes: [{name: novasched, emptyDir: {}}]
