# Accepts 8 nodes of a Kubernetes cluster. Set the image, the names of your RDMA resource and
# network, and the three 8s. The log of the pod with index 0 ends with the verdict, and the Job
# fails if it does.
# First make the token that the pods share:
#   kubectl create secret generic rdmascope-token --from-literal=token="$(openssl rand -hex 32)"
apiVersion: v1
kind: Service
metadata:
  name: rdmascope-mesh
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: rdmascope-mesh
---
apiVersion: batch/v1
kind: Job
metadata:
  name: rdmascope-mesh
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  # A pod that dies must not end pod 0, which names it. This needs Kubernetes 1.29.
  backoffLimitPerIndex: 0
  activeDeadlineSeconds: 1800
  template:
    metadata:
      annotations:
        # RoCE needs an interface on the RDMA network: name a NetworkAttachmentDefinition for each
        # rail, with commas between them. On InfiniBand leave this out.
        k8s.v1.cni.cncf.io/networks: rdma-rail-1
    spec:
      subdomain: rdmascope-mesh
      restartPolicy: Never
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  job-name: rdmascope-mesh
      volumes:
        - name: token
          secret:
            secretName: rdmascope-token
            defaultMode: 0400  # For an image that does not run as root, also set fsGroup.
      containers:
        - name: rdmascope
          image: registry.example.com/rdmascope
          command: ["rdmascope", "mesh", "--ranks", "8", "--root", "rdmascope-mesh-0.rdmascope-mesh",
                    "--benchmark", "bandwidth", "--pattern", "screen", "--duration", "2s",
                    "--token-file", "/etc/rdmascope/token"]
          env:
            - name: RDMASCOPE_HOST_NAME  # The verdict then names nodes, and not pods.
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          volumeMounts:
            - name: token
              mountPath: /etc/rdmascope
              readOnly: true
          securityContext:
            capabilities:
              add: ["IPC_LOCK"]
          resources:
            limits:
              rdma/hca: 1
