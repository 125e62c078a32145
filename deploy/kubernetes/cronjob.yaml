# An example to copy. In any number of clusters that reach the same coordinators, it runs once a night.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly-report
spec:
  schedule: "0 2 * * *"
  timeZone: Europe/Berlin
  jobTemplate:
    spec:
      # Soloist counts the attempts.
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: job
              # Yours, built with: COPY --from=soloist /usr/local/bin/soloist /usr/local/bin/
              image: soloist
              command:
                - soloist
                - run
                - nightly-report
                - --schedule=0 2 * * *
                - --tz=Europe/Berlin
                - --timeout=1h
                - --attempts=3
                # Stands by, to take over if the other cluster's run fails or dies.
                - --wait=4h
                - --
              # Your command.
              args: [soloist, --version]
              env:
                - {name: SOLOIST_SERVER, value: "soloist:7070"}
                - {name: SOLOIST_NAMESPACE, value: reports}
                - name: SOLOIST_TOKEN
                  valueFrom:
                    secretKeyRef: {name: soloist, key: reports-token}
              resources:
                requests: {cpu: 100m, memory: 64Mi}
                limits: {memory: 256Mi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
