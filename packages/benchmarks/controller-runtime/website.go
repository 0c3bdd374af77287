package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// reconcileWebsite mirrors src/operators/website.ts.
func (r *reconciler) reconcileWebsite(ctx context.Context, widget *Widget) error {
	write := r.createOrUpdate
	if r.settings.Apply {
		write = r.apply
	}
	ready, err := write(ctx, widget, map[string]string{"app": "website", "instance": widget.Name})
	if err != nil {
		return err
	}
	status := &widget.Status
	changed := status.Revision != widget.Spec.Revision || status.ConfigMap != widget.Name
	status.Revision, status.ConfigMap = widget.Spec.Revision, widget.Name
	for _, condition := range []metav1.Condition{
		{Type: "Applied", Status: metav1.ConditionTrue, Reason: "Applied"},
		{Type: "Ready", Status: metav1.ConditionFalse, Reason: "RollingOut", Message: fmt.Sprintf("%d replicas are ready.", ready)},
	} {
		condition.ObservedGeneration = widget.Generation
		changed = meta.SetStatusCondition(&status.Conditions, condition) || changed
	}
	if !changed {
		return nil
	}
	ctrl.LoggerFrom(ctx).Info("Converged", "revision", status.Revision)
	return r.Status().Update(ctx, widget)
}

// createOrUpdate sets single fields and leaves the server's defaults alone, so that it sends no needless update.
func (r *reconciler) createOrUpdate(ctx context.Context, widget *Widget, labels map[string]string) (int32, error) {
	key := metav1.ObjectMeta{Namespace: widget.Namespace, Name: widget.Name}
	page, server, service := &corev1.ConfigMap{ObjectMeta: key}, &appsv1.Deployment{ObjectMeta: key}, &corev1.Service{ObjectMeta: key}
	own := func(object client.Object, mutate func()) error {
		_, err := controllerutil.CreateOrUpdate(ctx, r.Client, object, func() error {
			object.SetLabels(labels)
			mutate()
			return ctrl.SetControllerReference(widget, object, r.Scheme())
		})
		return err
	}
	if err := own(page, func() { page.Data = dataOf(widget) }); err != nil {
		return 0, err
	}
	if err := own(server, func() {
		server.Spec.Replicas = new(int32(2))
		server.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
		server.Spec.Template.Labels = labels
		pod := &server.Spec.Template.Spec
		if len(pod.Containers) == 0 {
			pod.Containers = []corev1.Container{{Name: "server", ReadinessProbe: &corev1.Probe{}}}
		}
		container := &pod.Containers[0]
		container.Image, container.Args = widget.Spec.Image, widget.Spec.Args
		container.Ports = []corev1.ContainerPort{{Name: "http", ContainerPort: 8080, Protocol: corev1.ProtocolTCP}}
		container.ReadinessProbe.HTTPGet = &corev1.HTTPGetAction{Path: "/", Port: intstr.FromString("http"), Scheme: corev1.URISchemeHTTP}
		container.VolumeMounts = []corev1.VolumeMount{{Name: "page", MountPath: "/page"}}
		source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: widget.Name}, DefaultMode: new(int32(0o644))}
		pod.Volumes = []corev1.Volume{{Name: "page", VolumeSource: corev1.VolumeSource{ConfigMap: source}}}
	}); err != nil {
		return 0, err
	}
	return server.Status.ReadyReplicas, own(service, func() {
		service.Spec.Selector = labels
		service.Spec.Ports = []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("http"), Protocol: corev1.ProtocolTCP}}
	})
}

func (r *reconciler) apply(ctx context.Context, widget *Widget, labels map[string]string) (int32, error) {
	name, namespace := widget.Name, widget.Namespace
	owner := metaac.OwnerReference().WithAPIVersion(groupVersion.String()).WithKind("Widget").
		WithName(name).WithUID(widget.UID).WithController(true).WithBlockOwnerDeletion(true)
	container := coreac.Container().WithName("server").WithImage(widget.Spec.Image).WithArgs(widget.Spec.Args...).
		WithPorts(coreac.ContainerPort().WithName("http").WithContainerPort(8080)).
		WithReadinessProbe(coreac.Probe().WithHTTPGet(coreac.HTTPGetAction().WithPort(intstr.FromString("http")))).
		WithVolumeMounts(coreac.VolumeMount().WithName("page").WithMountPath("/page"))
	pod := coreac.PodSpec().WithContainers(container).
		WithVolumes(coreac.Volume().WithName("page").WithConfigMap(coreac.ConfigMapVolumeSource().WithName(name)))
	server := appsac.Deployment(name, namespace).WithLabels(labels).WithOwnerReferences(owner).
		WithSpec(appsac.DeploymentSpec().WithReplicas(2).WithSelector(metaac.LabelSelector().WithMatchLabels(labels)).
			WithTemplate(coreac.PodTemplateSpec().WithLabels(labels).WithSpec(pod)))
	for _, configuration := range []runtime.ApplyConfiguration{
		coreac.ConfigMap(name, namespace).WithLabels(labels).WithOwnerReferences(owner).WithData(dataOf(widget)),
		server,
		coreac.Service(name, namespace).WithLabels(labels).WithOwnerReferences(owner).
			WithSpec(coreac.ServiceSpec().WithSelector(labels).
				WithPorts(coreac.ServicePort().WithName("http").WithPort(80).WithTargetPort(intstr.FromString("http")))),
	} {
		if err := r.Apply(ctx, configuration, client.FieldOwner("widget"), client.ForceOwnership); err != nil {
			return 0, err
		}
	}
	if server.Status == nil || server.Status.ReadyReplicas == nil {
		return 0, nil
	}
	return *server.Status.ReadyReplicas, nil
}
