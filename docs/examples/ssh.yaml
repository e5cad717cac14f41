subscriptions:
  - name: ssh-guessing
    description: Five wrong passwords from one address in a minute
    labels: {severity: medium}
    filter: |
      [app, eq, sshd]
      [extract(message, '^Failed password for .* from (\S+) port \d+ ssh2$'), eq, $IP]
      * 5 within 1m quiet 10m by time
    tests:
      - {name: an attack, file: auth.log, format: syslog, matches: 1}
      - name: one slip
        format: syslog
        publications: |
          Mar  2 09:00:00 gate sshd[1]: Failed password for ada from 192.0.2.1 port 22 ssh2
        matches: 0
  - name: ssh-privileged
    description: A privileged account logs in
    labels: {severity: high}
    filter: |
      [app, eq, sshd][extract(message, '^Accepted \S+ for (\S+) '), in, (root)]
    tests:
      - {name: root gets in, file: auth.log, format: syslog, matches: 1}
