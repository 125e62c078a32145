# Needs the secret `soloist` first: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - coordinator.yaml
  - redis.yaml
  - cronjob.yaml
images:
  # Your registry's name for the image of deploy/container.
  - name: soloist
    newName: soloist
    newTag: 0.1.0
