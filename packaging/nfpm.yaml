# packaging/build sets the variables. Paths start at the repository's root.
name: tidings
version: ${VERSION}
arch: ${ARCH}
section: net
priority: optional
maintainer: The Tidings authors
license: MIT
description: |
  Publish/subscribe broker that routes by content
  Filters select JSON publications, or patterns of them, by what they hold,
  from the past as well as live. One binary is the broker, its web console
  and its command line.
recommends:
  - ca-certificates
umask: 0o022

contents:
  - {src: "${BINARY}", dst: /usr/bin/tidings, expand: true, file_info: {mode: 0o755}}
  - {src: deploy/tidings.service, dst: /usr/lib/systemd/system/tidings.service}
  # Only root may read it, since it is where the token goes.
  - {src: packaging/tidings.env, dst: /etc/tidings/tidings.env, type: config|noreplace, file_info: {mode: 0o600}}
  - {src: "${STAGE}/completion.bash", dst: /usr/share/bash-completion/completions/tidings, expand: true}
  - {src: "${STAGE}/completion.zsh", dst: /usr/share/zsh/vendor-completions/_tidings, expand: true}
  - {src: "${STAGE}/completion.fish", dst: /usr/share/fish/vendor_completions.d/tidings.fish, expand: true}
  - {src: LICENSE, dst: /usr/share/doc/tidings/copyright}
  - {src: docs/*.md, dst: /usr/share/doc/tidings/}

scripts:
  postinstall: packaging/postinst
  preremove: packaging/prerm
  postremove: packaging/postrm
