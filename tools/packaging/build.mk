PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
INSTALL_PLACES = PREFIX='$(PREFIX)' SYSCONFDIR='$(SYSCONFDIR)' DESTDIR='$(DESTDIR)'

.PHONY: install uninstall deb image
install: all
	@$(INSTALL_PLACES) tools/packaging/install

uninstall:
	@$(INSTALL_PLACES) tools/packaging/uninstall

deb: all
	@tools/packaging/make-debs build/deb

image: deb
	@tools/packaging/make-image build/deb build/sandboxer-image.tar
