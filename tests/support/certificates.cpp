#include "tests/support/certificates.hpp"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "common/base/invariant.hpp"
#include "common/base/random.hpp"

namespace bloomery::test {
namespace {

std::shared_ptr<BIO> writer_of(const std::filesystem::path& file) {
  return {BIO_new_file(file.c_str(), "w"), BIO_free};
}

}  // namespace

struct Authority::Signer {
  std::shared_ptr<EVP_PKEY> key{EVP_EC_gen("P-256"), EVP_PKEY_free};
  std::shared_ptr<X509> cert{X509_new(), X509_free};

  Signer(long serial, int days) {
    const std::string name = "Bloomery test " + std::to_string(random_id());
    X509_set_version(cert.get(), X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(cert.get()), serial);
    X509_time_adj_ex(X509_getm_notBefore(cert.get()), -2, 0, nullptr);
    X509_time_adj_ex(X509_getm_notAfter(cert.get()), days, 0, nullptr);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(cert.get()), "O", MBSTRING_ASC,
                               reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
    X509_set_pubkey(cert.get(), key.get());
  }

  void extend(int kind, const std::string& value) const {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str());
    INVARIANT(extension != nullptr);
    X509_add_ext(cert.get(), extension, -1);
    X509_EXTENSION_free(extension);
  }

  void sign(const Signer& subject, const std::filesystem::path& file) const {
    X509_set_issuer_name(subject.cert.get(), X509_get_subject_name(cert.get()));
    X509_sign(subject.cert.get(), key.get(), EVP_sha256());
    PEM_write_bio_X509(writer_of(file).get(), subject.cert.get());
  }
};

Authority::Authority() : root_(std::make_unique<Signer>(1, 1)) {
  root_->extend(NID_basic_constraints, "critical,CA:TRUE");
  root_->extend(NID_key_usage, "critical,keyCertSign");
  root_->sign(*root_, file());
}

Authority::~Authority() = default;

TlsIdentity Authority::issue(const std::string& names, int days) {
  const Signer subject{1 + ++issued_, days};
  subject.extend(NID_subject_alt_name, names);
  subject.extend(NID_ext_key_usage, "serverAuth,clientAuth");
  const std::string stem = folder_.path() / std::to_string(issued_);
  TlsIdentity files{stem + ".pem", stem + ".key"};
  root_->sign(subject, files.cert);
  PEM_write_bio_PrivateKey(writer_of(files.key).get(), subject.key.get(), nullptr, nullptr, 0, nullptr,
                           nullptr);
  return files;
}

Args Authority::server_args() {
  const TlsIdentity files = issue();
  return {"--tls-cert=" + files.cert.string(), "--tls-key=" + files.key.string()};
}

Authority& authority() {
  static Authority shared;
  return shared;
}

}  // namespace bloomery::test
