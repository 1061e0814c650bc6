// Package keystone logs in to a cloud and calls its HTTP services. It logs in
// at the first call, and again whenever the token has expired.
package keystone

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	osconfig "github.com/gophercloud/gophercloud/v2/openstack/config"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/openstack/novaconf"
)

// Session is an account in a cloud. It is safe for concurrent use.
type Session struct {
	auth   gophercloud.AuthOptions
	http   http.Client
	region string
	// interfaces are those of the catalog, in order of preference. An override replaces the catalog.
	interfaces []string
	override   string

	mu       sync.Mutex
	provider *gophercloud.ProviderClient
	// endpoints holds each service's address, since looking one up may take a call.
	endpoints sync.Map
}

// FromSection reads a section of nova.conf, and the one that its auth_section names.
func FromSection(conf config.Nova, section string) (*Session, error) {
	own := novaconf.Section(conf, section)
	shared := novaconf.Section(conf, cmp.Or(own("auth_section"), section))
	session, err := FromOptions(func(name string) string { return cmp.Or(own(name), shared(name)) })
	if err != nil {
		return nil, config.Mistakef("[%s] %w", section, err)
	}
	return session, nil
}

// FromOptions reads keystoneauth's options, as a section of nova.conf has them.
func FromOptions(o novaconf.Options) (*Session, error) {
	kinds := []string{"", "password", "v3password", "v3applicationcredential", "token", "v3token"}
	if !slices.Contains(kinds, o("auth_type")) {
		return nil, fmt.Errorf("auth_type: must be password, token or v3applicationcredential, not %.40q", o("auth_type"))
	}
	if o("auth_url") == "" {
		return nil, errors.New("auth_url: must be set")
	}
	trust, err := o.TLS("cafile", "certfile", "keyfile")
	if err != nil {
		return nil, err
	}
	trust.InsecureSkipVerify = o.Bool("insecure")
	s := newSession(account(o), trust, o.Seconds("timeout", time.Minute))
	s.region, s.override = o("region_name"), o("endpoint_override")
	s.interfaces = strings.FieldsFunc(cmp.Or(o("valid_interfaces"), "internal,public"), func(r rune) bool { return r == ',' || r == ' ' })
	return s, nil
}

func account(o novaconf.Options) gophercloud.AuthOptions {
	// domain gives an id or a name, since Keystone takes only one of them.
	domain := func(prefix string) (id, name string) {
		if o(prefix+"_domain_id") == "" && o(prefix+"_domain_name") == "" {
			prefix = "default"
		}
		id, name = o(prefix+"_domain_id"), o(prefix+"_domain_name")
		if id != "" || name == "" {
			return cmp.Or(id, "default"), ""
		}
		return "", name
	}
	auth := gophercloud.AuthOptions{IdentityEndpoint: o("auth_url")}
	switch {
	case strings.HasSuffix(o("auth_type"), "token"):
		auth.TokenID = o("token")
	case o("user_id") != "":
		auth.UserID = o("user_id")
	case o("username") != "":
		auth.Username = o("username")
		auth.DomainID, auth.DomainName = domain("user")
	}
	auth.ApplicationCredentialSecret = o("application_credential_secret")
	if auth.ApplicationCredentialSecret != "" {
		auth.ApplicationCredentialID, auth.ApplicationCredentialName = o("application_credential_id"), o("application_credential_name")
		return auth
	}
	if auth.TokenID == "" {
		auth.Password = o("password")
	}
	auth.Scope = &gophercloud.AuthScope{System: o("system_scope") != ""}
	if project := cmp.Or(o("project_id"), o("tenant_id")); project != "" && !auth.Scope.System {
		auth.Scope.ProjectID = project
	} else if name := cmp.Or(o("project_name"), o("tenant_name")); name != "" && !auth.Scope.System {
		auth.Scope.ProjectName = name
		auth.Scope.DomainID, auth.Scope.DomainName = domain("project")
	}
	return auth
}

// FromEnvironment takes the named cloud of clouds.yaml or, for "", the OS_* variables, as the openstack client does.
func FromEnvironment(cloud string) (*Session, error) {
	cloud = cmp.Or(cloud, os.Getenv("OS_CLOUD"))
	if cloud != "" {
		auth, where, trust, err := clouds.Parse(clouds.WithCloudName(cloud))
		if err != nil {
			return nil, err
		}
		auth.Password = cmp.Or(auth.Password, os.Getenv("OS_PASSWORD"))
		s := newSession(auth, trust, 5*time.Minute)
		s.region, s.interfaces = where.Region, []string{string(where.Availability)}
		return s, nil
	}
	renamed := map[string]string{"cafile": "cacert", "certfile": "cert", "keyfile": "key", "valid_interfaces": "interface"}
	defaults := map[string]string{"valid_interfaces": "public", "timeout": "300"}
	return FromOptions(func(name string) string {
		return cmp.Or(os.Getenv("OS_"+strings.ToUpper(cmp.Or(renamed[name], name))), defaults[name])
	})
}

func newSession(auth gophercloud.AuthOptions, trust *tls.Config, timeout time.Duration) *Session {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = trust
	transport.MaxIdleConnsPerHost = 32
	transport.MaxConnsPerHost = 32
	auth.AllowReauth = auth.TokenID == ""
	return &Session{auth: auth, http: http.Client{Transport: transport, Timeout: timeout}}
}

func (s *Session) logIn(ctx context.Context) (*gophercloud.ProviderClient, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.provider != nil {
		return s.provider, nil
	}
	provider, err := osconfig.NewProviderClient(ctx, s.auth, osconfig.WithHTTPClient(s.http))
	if gophercloud.ResponseCodeIs(err, http.StatusUnauthorized) {
		return nil, config.Mistakef("Keystone refuses the account of %q: check its password, its project and their domains",
			cmp.Or(s.auth.Username, s.auth.UserID, s.auth.ApplicationCredentialID))
	} else if err != nil {
		return nil, fmt.Errorf("cannot log in to Keystone: %w", err)
	}
	s.provider = provider
	return provider, nil
}

// Service is one API of the catalog, at one microversion.
type Service struct {
	session       *Session
	kind, version string
}

// Service names an API by its type in the catalog, such as compute. The microversion may be empty.
func (s *Session) Service(kind, microversion string) Service { return Service{s, kind, microversion} }

func (s Service) endpoint(provider *gophercloud.ProviderClient) (url string, err error) {
	if known, found := s.session.endpoints.Load(s.kind); found {
		return known.(string), nil
	}
	url = s.session.override
	for _, name := range s.session.interfaces {
		if url == "" {
			where := gophercloud.EndpointOpts{Region: s.session.region, Availability: gophercloud.Availability(strings.TrimSuffix(name, "URL"))}
			where.ApplyDefaults(s.kind)
			url, err = provider.EndpointLocator(where)
		}
	}
	if url == "" {
		return "", fmt.Errorf("found no %s endpoint for %s in Keystone's catalog: %w", strings.Join(s.session.interfaces, " or "), s.kind, err)
	}
	url = strings.TrimSuffix(url, "/")
	if s.kind == "network" {
		url = strings.TrimSuffix(url, "/v2.0") // some catalogs have it, and every path has
	}
	s.session.endpoints.Store(s.kind, url)
	return url, nil
}

// StatusError is an answer that is no success.
type StatusError struct {
	Request string
	Status  int
	Body    []byte
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s: %d %s: %.300s", e.Request, e.Status, http.StatusText(e.Status), strings.Join(strings.Fields(string(e.Body)), " "))
}

// Do sends a request, whose body may be nil, and returns the body of the answer.
func (s Service) Do(ctx context.Context, method, path string, body any) ([]byte, error) {
	provider, err := s.session.logIn(ctx)
	if err != nil {
		return nil, err
	}
	base, err := s.endpoint(provider)
	if err != nil {
		return nil, err
	}
	options := &gophercloud.RequestOpts{JSONBody: body, KeepResponseBody: true, OkCodes: []int{200, 201, 202, 204, 400, 403, 404, 406, 409}}
	if s.version != "" {
		options.MoreHeaders = map[string]string{"OpenStack-API-Version": s.kind + " " + s.version}
	}
	response, err := provider.Request(ctx, method, base+path, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.kind, err)
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= 400 {
		path, _, _ = strings.Cut(path, "?")
		err = &StatusError{Request: s.kind + ": " + method + " " + path, Status: response.StatusCode, Body: answer}
	}
	return answer, err
}

// Get decodes the JSON at a path.
func (s Service) Get(ctx context.Context, path string, answer any) error {
	body, err := s.Do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, answer); err != nil {
		return fmt.Errorf("%s: GET %.60s: %w", s.kind, path, err)
	}
	return nil
}

// Identity names the service by its id in the catalog and its region. So it is
// the same through every interface and every account, and stays when an address changes.
func (s Service) Identity(ctx context.Context) (string, error) {
	provider, err := s.session.logIn(ctx)
	if err != nil {
		return "", err
	}
	var entry tokens.CatalogEntry
	if token, ok := provider.GetAuthResult().(interface {
		ExtractServiceCatalog() (*tokens.ServiceCatalog, error)
	}); ok {
		catalog, err := token.ExtractServiceCatalog()
		if err != nil {
			return "", fmt.Errorf("cannot read Keystone's catalog: %w", err)
		}
		if at := slices.IndexFunc(catalog.Entries, func(e tokens.CatalogEntry) bool { return e.Type == s.kind }); at >= 0 {
			entry = catalog.Entries[at]
		}
	}
	region := s.session.region
	if region == "" && len(entry.Endpoints) > 0 {
		region = entry.Endpoints[0].Region // a call goes to the first one too
	}
	return region + "/" + cmp.Or(entry.ID, provider.IdentityBase), nil
}

// Is says whether an error is an answer with this status.
func Is(err error, status int) bool {
	answer, ok := errors.AsType[*StatusError](err)
	return ok && answer.Status == status
}
